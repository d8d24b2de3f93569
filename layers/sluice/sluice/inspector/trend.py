"""Counts a group's letters by the hour in which they were sent, for the last day of its life.

The counts are stored with the latest hour first. That hour is the one of the group's `last_seen`,
so no time is stored, and a group with one burst needs only one number.
"""

from collections import Counter
from collections.abc import Iterable

from sluice.inspector.state import Group

HOUR, HOURS = 3600, 24


def with_arrivals(group: Group, sent_at: Iterable[float], last_seen: float) -> tuple[int, ...]:
    """The counts to store once the group has the new letters, and so the new `last_seen`."""
    counts = _by_hour(group) + Counter(map(_hour, sent_at))
    latest = _hour(last_seen)
    oldest = min((hour for hour in counts if hour > latest - HOURS), default=latest + 1)
    return tuple(counts[hour] for hour in range(latest, oldest - 1, -1))


def last_day(groups: Iterable[Group], now: float) -> list[tuple[float, int]]:
    """The start and the count of each of the 24 hours up to now, with the oldest first."""
    counts = sum(map(_by_hour, groups), Counter[int]())
    return [(hour * HOUR, counts[hour]) for hour in range(_hour(now) - HOURS + 1, _hour(now) + 1)]


def _by_hour(group: Group) -> Counter[int]:
    return Counter({_hour(group.last_seen) - ago: n for ago, n in enumerate(group.by_hour)})


def _hour(at: float) -> int:
    return int(at // HOUR)
