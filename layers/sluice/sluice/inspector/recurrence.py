"""Follows what becomes of a group after letters leave it: whether they, or new ones, come back."""

from collections.abc import Iterable

from attrs import evolve

from sluice.inspector.state import Group, RetryResults

# Automatic retries can empty a group many times a day, and that is not news each time.
REPORT_AGAIN_AFTER = 86400.0


def after_removal(group: Group, now: float, *, is_automatic: bool) -> Group:
    if group.count:
        return group
    return evolve(group, emptied_at=now, was_emptied_by_hand=not is_automatic)


def before_arrival(group: Group, now: float, *, are_all_retried: bool) -> Group:
    """A recurrence is reported as a new group is. `are_all_retried` is about automatic retries."""
    if group.count or not group.notified:
        return group
    is_expected = are_all_retried or now - group.recurred_at < REPORT_AGAIN_AFTER
    if is_expected and not group.was_emptied_by_hand:
        return group
    return evolve(group, notified=None, recurred_at=now)


def with_sent(group: Group, began: float, *, is_automatic: bool) -> Group:
    """Counts one retried letter. Each `sluice dlq retry`, which `began` then, counts from zero."""
    results = group.results
    if not results.sent or (not is_automatic and results.since != began):
        results = RetryResults(began)
    return evolve(group, results=evolve(results, sent=results.sent + 1))


def with_returns(group: Group, sent_at: Iterable[float]) -> Group:
    """`sent_at` has the time at which each letter that came back was retried."""
    results = group.results
    came_back = results.came_back + sum(each >= results.since for each in sent_at)
    return evolve(group, results=evolve(results, came_back=min(came_back, results.sent)))
