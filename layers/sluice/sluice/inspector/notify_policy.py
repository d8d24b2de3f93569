"""Decides which groups a digest describes. Collected and sampled groups follow the same rule.

A group is due for a notice if any of these is true:

- No digest has described it yet, or none since it recurred.
- It has grown tenfold since the last one did.
- It still holds letters `remind_after` later.
- Its retries have run out. The last digest may have said that nobody needs to act.

A muted group is not due, and is not marked either, so it is reported when its mute ends.
"""

from collections.abc import Iterable

from attrs import evolve

from sluice.inspector import policy
from sluice.inspector.settings import Settings
from sluice.inspector.state import Group, Notified

GROWTH_FACTOR = 10


def due_groups(
    groups: Iterable[Group], settings: Settings, now: float, *, queue_depth: int | None = None
) -> list[Group]:
    """The groups that are due, each marked as notified. Save the marks once the digest is sent.

    The true size of a sampled group is not known, so its `queue_depth` is used in its place.
    """
    due = []
    for group in groups:
        if not (group.count or group.retried):  # It was discarded before any digest was sent.
            continue
        if policy.muted_until(group, settings, now):
            continue
        size = group.count if queue_depth is None else queue_depth
        current = Notified(now, size, bool(policy.out_of_retries(group, settings)))
        if group.notified is None or _is_due_again(group.notified, current, settings):
            due.append(evolve(group, notified=current))
    return due


def _is_due_again(last: Notified, current: Notified, settings: Settings) -> bool:
    has_grown = current.count >= GROWTH_FACTOR * max(last.count, 1)
    needs_reminder = current.count > 0 and current.at - last.at >= settings.remind_after
    has_run_out = current.was_out_of_retries and not last.was_out_of_retries
    return has_grown or needs_reminder or has_run_out
