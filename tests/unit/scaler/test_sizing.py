from random import Random

import pytest

from sluice.ports import Depth, GroupSize
from sluice.scaler.settings import Settings
from sluice.scaler.sizing import next_state, workers_for
from sluice.scaler.state import GroupState

STEPS = ((10, 1), (100, 4), (200, 8))
SETTINGS = Settings(STEPS, release_after=300)


@pytest.mark.parametrize(("backlog", "workers"), [(0, 1), (99, 1), (100, 4), (10**6, 8)])
def test_a_backlog_gets_the_highest_step_that_it_has_reached(backlog, workers):
    assert workers_for(backlog, STEPS) == workers


@pytest.mark.parametrize("seed", range(20))
def test_the_group_stays_within_its_limits_and_scales_in_only_after_an_empty_period(seed):
    random = Random(seed)
    minimum, maximum = random.randint(0, 2), random.randint(3, 10)
    state, workers, busy_at = GroupState(), minimum, 0
    for now in range(60, 30_000, 60):
        counts = [random.randint(1, 300) if random.random() < 0.1 else 0 for _ in range(3)]
        busy_at = now if any(counts) else busy_at
        size = GroupSize(workers, minimum, maximum)
        state = next_state(state, Depth(*counts), size, SETTINGS, now)
        assert minimum <= state.workers <= maximum
        assert state.workers >= min(workers_for(counts[0] + counts[1], STEPS), maximum)
        if state.workers < workers:
            assert now - busy_at > SETTINGS.release_after
        workers = state.workers
