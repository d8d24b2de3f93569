"""How often a digest may go out: a token bucket, from which each digest takes one.

Causes that never repeat are all news, and would send a digest each round. They soon use up their
tokens, but not the reserve. That is kept for a source of which the admins have not heard lately.
"""

from collections.abc import Iterable

from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget, Group
from sluice.ports import Store
from sluice.records import Record

TOKEN_EVERY = 1800.0
BURST, RESERVE = 3, 2
QUIET_AFTER = 3600.0


def record(store: Store) -> Record[DigestBudget]:
    return Record(store, "digest-pace", DigestBudget)


def allows(pace: DigestBudget, settings: Settings, now: float, *, is_urgent: bool) -> bool:
    tokens = BURST + RESERVE if is_urgent else BURST
    return _spent(pace, settings, now) + 1 <= tokens


def after_digest(pace: DigestBudget, settings: Settings, now: float) -> DigestBudget:
    return DigestBudget(_spent(pace, settings, now) + 1, now)


def is_recent(told_at: float, now: float) -> bool:
    return now - told_at < QUIET_AFTER


def from_quiet_sources(news: Iterable[Group], found: Iterable[Group], now: float) -> set[str]:
    """The ids of the urgent groups."""
    noisy = {
        _source(group) for group in found if group.notified and is_recent(group.notified.at, now)
    }
    return {group.id for group in news if _source(group) not in noisy}


def _source(group: Group) -> tuple[str, str, bool]:
    """A source that starts to time out has a new problem, whatever else was wrong with it."""
    return group.signature.queue, group.signature.source, group.signature.is_transient


def _spent(pace: DigestBudget, settings: Settings, now: float) -> float:
    refilled = (now - pace.last_digest_at) / min(TOKEN_EVERY, settings.remind_after)
    return max(pace.spent - refilled, 0.0)
