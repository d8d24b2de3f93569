import pytest

from tests.simulation.backlog import DAY, HOUR, Backlog, Troubles


@pytest.mark.parametrize(("seed", "concurrency"), [(0, 1), (1, 1), (2, 4), (3, 4)])
def test_no_job_is_lost_no_healthy_one_set_aside_and_the_limits_hold(seed, concurrency):
    troubles = Troubles(kill=0.005, failed_call=0.005, pause=3 * HOUR)
    world = Backlog(100, troubles, seed=seed, concurrency=concurrency)
    world.play(instances=concurrency + 2)
    outcome = world.outcome()
    assert (outcome["delivered"], outcome["set aside"], outcome["lost"]) == (99, 1, 0)
    assert max(call.others_in_flight for call in world.api.calls) < concurrency
    assert all(world.busiest(seconds) <= seconds + 1 for seconds in (1, 10, 60))


@pytest.mark.parametrize("seed", range(3))
def test_fifo_keeps_each_groups_order(seed):
    world = Backlog(100, Troubles(kill=0.005, pause=HOUR), seed=seed, concurrency=3, fifo=True)
    world.play()
    assert world.outcome()["lost"] == 0
    assert world.outcome()["healthy set aside"] == 0
    firsts = list(dict.fromkeys(job["id"] for job in world.delivered))
    assert sorted(firsts, key=lambda job: job % 8) == sorted(firsts, key=lambda j: (j % 8, j))


def test_a_pause_longer_than_the_queue_keeps_jobs_loses_none():
    world = Backlog(30, Troubles(pause=15 * DAY))
    world.play(16 * DAY)
    outcome = world.outcome()
    assert (outcome["lost"], outcome["redriven or expired"]) == (0, 0)
    assert outcome["set aside"] >= 10
