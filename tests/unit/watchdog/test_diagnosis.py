import math

import pytest

from sluice.ports import Depth
from sluice.watchdog.diagnosis import DELETED, next_state
from sluice.watchdog.settings import Thresholds
from sluice.watchdog.state import QueueState

THRESHOLDS = Thresholds(dead=600, stuck=1800, growing=1800)
MINUTES = range(31)


def after(depths, deleted):
    def metric(name, seconds):
        return deleted if name == DELETED else 0

    state = QueueState()
    for minute, depth in enumerate(depths):
        state = next_state(state, depth, THRESHOLDS, metric, 60 * minute)
    return state


@pytest.mark.parametrize(
    ("depths", "deleted", "kind"),
    [
        pytest.param([Depth(50, 0) for _ in MINUTES], 0, "dead", id="no consumer"),
        pytest.param([Depth(50, 0) for _ in MINUTES], 900, None, id="a fast consumer"),
        pytest.param([Depth(50, 5) for _ in MINUTES], 0, "stuck", id="no deletes"),
        pytest.param([Depth(0, 5) for _ in MINUTES], 0, None, id="long jobs"),
        pytest.param([Depth(50 + 9 * n, 5) for n in MINUTES], 900, "growing", id="steady growth"),
        pytest.param([Depth(50 + 500 * (n > 9), 5) for n in MINUTES], 900, None, id="one batch"),
    ],
)
def test_half_an_hour_of_samples(depths, deleted, kind):
    problem = after(depths, deleted).problem
    assert (problem and problem.kind) == kind


def test_switching_a_check_off_ends_its_problem():
    dead = after([Depth(50, 0)] * 11, 0)
    assert dead.problem.kind == "dead"
    switched_off = Thresholds(math.inf, 1800, 1800)
    assert next_state(dead, Depth(50, 0), switched_off, lambda *_: 0, 660).problem is None
