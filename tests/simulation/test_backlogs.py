import pytest

from tests.simulation.backlog import DAY, HOUR, Backlog, Faults


@pytest.mark.parametrize(("seed", "concurrency"), [(0, 1), (1, 1), (2, 4), (3, 4)])
def test_no_job_is_lost_no_healthy_one_dead_lettered_and_the_limits_hold(seed, concurrency):
    faults = Faults(kill=0.005, failed_call=0.005, pause=3 * HOUR)
    world = Backlog(100, faults, seed=seed, concurrency=concurrency)
    world.play(instances=concurrency + 2)
    outcome = world.outcome()
    assert outcome["delivered"] == 95
    assert outcome["bad jobs dead-lettered"] == 5
    assert outcome["critical notices"] == 1
    assert outcome["lost"] == 0
    assert max(call.others_in_flight for call in world.api.calls) < concurrency
    assert all(world.busiest(seconds) <= seconds + 1 for seconds in (1, 10, 60))


@pytest.mark.parametrize("seed", range(3))
def test_fifo_keeps_each_groups_order(seed):
    world = Backlog(100, Faults(kill=0.005, pause=HOUR), seed=seed, concurrency=3, fifo=True)
    world.play()
    assert world.outcome()["lost"] == 0
    assert world.outcome()["healthy jobs dead-lettered"] == 0
    firsts = list(dict.fromkeys(job["id"] for job in world.delivered))
    assert sorted(firsts, key=lambda job: job % 8) == sorted(firsts, key=lambda j: (j % 8, j))


def test_a_pause_longer_than_the_queue_keeps_jobs_loses_none():
    world = Backlog(30, Faults(pause=15 * DAY))
    world.play(16 * DAY)
    outcome = world.outcome()
    assert outcome["lost"] == 0
    assert outcome["redriven or expired"] == 0
    assert outcome["healthy jobs dead-lettered"] >= 10
