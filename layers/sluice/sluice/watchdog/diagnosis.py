"""Decides when a queue's problem begins and when it ends.

SQS's counts are approximate, so a trend is never read from single samples. A window of samples is
cut into quarters, and the medians of the quarters are compared.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from statistics import median

from attrs import evolve

from sluice.ports import Depth
from sluice.watchdog.history import History, Sample, add_sample
from sluice.watchdog.settings import Thresholds
from sluice.watchdog.state import Kind, Problem, QueueState

NOISE = 0.1  # A count must change by more than this share to mean anything.
MIN_GROWTH = 10  # Fewer new messages than this are not reported as a growing backlog.
LONG_WINDOW = 6  # Retries are also looked for over this many times `stuck_after`.
METRIC_LAG = 240.0  # CloudWatch's newest points for SQS can be this many seconds old.

DELETED, RECEIVED = "NumberOfMessagesDeleted", "NumberOfMessagesReceived"

Metric = Callable[[str, float], float | None]
"""Given a metric's name and a number of seconds, it returns the recent sum, or None if unknown."""


def next_state(
    state: QueueState, depth: Depth, thresholds: Thresholds, metric: Metric, now: float
) -> QueueState:
    """Adds a sample. A queue has at most one problem at a time."""
    history = add_sample(state.history, depth, now, thresholds)
    if not (problem := state.problem):
        return QueueState(history, diagnose(history, thresholds, metric))
    if has_ended(problem, depth, history, thresholds, metric, now):
        # The history starts again, so that the old problem's samples cannot raise a new one.
        return QueueState(add_sample(History(), depth, now, thresholds))
    # A growing queue only needs more workers. If its consumer then breaks, that is news.
    if problem.kind == "growing":
        found = diagnose(history, thresholds, metric)
        problem = found if found and found.kind != "growing" else problem
    return QueueState(history, evolve(problem, peak_backlog=max(problem.peak_backlog, depth.total)))


def diagnose(history: History, thresholds: Thresholds, metric: Metric) -> Problem | None:
    """Returns the most serious problem, since a dead consumer's queue is also stuck."""
    window = history.window(history.unconsumed_since, thresholds.dead)
    # A fast consumer may never be sampled with a message in flight, so deletes are checked too.
    if window and not _has_fallen(window) and not _recent(metric, DELETED, thresholds.dead):
        return _problem("dead", window)

    window = history.window(history.backlog_since, thresholds.stuck)
    if window and _is_stuck(window, history, thresholds.stuck, metric):
        return _problem("stuck", window)

    window = history.window(history.waiting_since, thresholds.growing)
    return _problem("growing", window) if window and _keeps_growing(window) else None


def has_ended(
    problem: Problem,
    depth: Depth,
    history: History,
    thresholds: Thresholds,
    metric: Metric,
    now: float,
) -> bool:
    is_switched_off = getattr(thresholds, problem.kind) == math.inf
    if not depth.total or is_switched_off:
        return True
    if problem.kind == "growing":
        window = history.window(history.waiting_since, thresholds.growing)
        has_levelled = bool(window) and _visible_medians(window)[-1] <= _visible_medians(window)[0]
        has_shrunk = depth.total < problem.peak_backlog * (1 - 2 * NOISE)
        return not depth.visible or has_shrunk or has_levelled
    deleted = _recent(metric, DELETED, min(now - problem.found_at, 2 * METRIC_LAG))
    if problem.kind == "dead" and depth.in_flight:
        # A message that is in flight only briefly proves little. The consumer may have crashed
        # again, or someone may have looked at the queue in the console.
        window = history.window(history.backlog_since, thresholds.dead)
        if deleted is None or (window and all(sample.in_flight for sample in window)):
            return True
    return bool(deleted)


def _is_stuck(window: list[Sample], history: History, stuck_after: float, metric: Metric) -> bool:
    if _has_fallen(window) or _recent(metric, DELETED, stuck_after) != 0:
        return False
    if median(sample.visible for sample in window) > 0:
        return True
    # Everything is in flight. These are long jobs that are still running, unless messages are being
    # received more than once. With a long back-off, that shows only over a longer time.
    one_receive_each = max(sample.backlog for sample in window) * (1 + NOISE)
    backlog_age = window[-1].at - (history.backlog_since or 0)
    return any(
        _recent(metric, DELETED, seconds) == 0
        and (_recent(metric, RECEIVED, seconds) or 0) > one_receive_each
        for seconds in (stuck_after, min(backlog_age, LONG_WINDOW * stuck_after))
    )


def _keeps_growing(window: list[Sample]) -> bool:
    quarters = [[sample.visible for sample in quarter] for quarter in _quarters(window)]
    growth = window[-1].visible - window[0].visible
    # One large batch raises the count once. Real growth raises it in every quarter.
    is_steady = all(
        later - earlier >= growth / 10 for earlier, later in pairwise(_visible_medians(window))
    )
    exceeds_noise = all(
        min(later) > max(earlier) for earlier, later in zip(quarters, quarters[2:], strict=False)
    )
    return len(quarters) > 2 and growth >= MIN_GROWTH and is_steady and exceeds_noise


def _has_fallen(window: list[Sample]) -> bool:
    medians = [median(sample.backlog for sample in quarter) for quarter in _quarters(window)]
    return medians[-1] < max(medians) * (1 - NOISE)


def _problem(kind: Kind, window: list[Sample]) -> Problem:
    return Problem(kind, window[0].at, window[0].backlog, window[-1].at, window[-1].backlog)


def _recent(metric: Metric, name: str, seconds: float) -> float | None:
    return metric(name, max(seconds, METRIC_LAG))


def _visible_medians(window: list[Sample]) -> list[float]:
    return [median(sample.visible for sample in quarter) for quarter in _quarters(window)]


def _quarters(window: list[Sample]) -> list[list[Sample]]:
    """Cuts the window into four equal periods, and leaves out those that have no sample."""
    start, length = window[0].at, window[-1].at - window[0].at or 1
    quarters: list[list[Sample]] = [[], [], [], []]
    for sample in window:
        quarters[min(int((sample.at - start) / length * 4), 3)].append(sample)
    return [quarter for quarter in quarters if quarter]
