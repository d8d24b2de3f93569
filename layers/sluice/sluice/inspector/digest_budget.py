"""Limits how often a digest is sent, with a token bucket. Each digest takes one token.

If every letter has a different cause, every round finds new groups. Those digests soon use up the
BURST tokens. The RESERVE tokens are only for an urgent digest, such as one about a source that no
digest has mentioned recently, so that a new problem is still reported at once.
"""

from collections.abc import Iterable

from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget, Group, Notified

SECONDS_PER_TOKEN = 1800.0
BURST, RESERVE = 3, 2
RECENT_SECONDS = 3600.0


def allows(budget: DigestBudget, settings: Settings, now: float, *, is_urgent: bool) -> bool:
    tokens = BURST + RESERVE if is_urgent else BURST
    return _spent(budget, settings, now) + 1 <= tokens


def after_digest(budget: DigestBudget, settings: Settings, now: float) -> DigestBudget:
    return DigestBudget(_spent(budget, settings, now) + 1, now)


def seconds_per_token(settings: Settings) -> float:
    return min(SECONDS_PER_TOKEN, settings.remind_after)


def is_recent(notified: Notified | None, now: float) -> bool:
    return notified is not None and now - notified.at < RECENT_SECONDS


def urgent_ids(due: Iterable[Group], all_groups: Iterable[Group], now: float) -> set[str]:
    """The ids of the due groups whose source no digest has mentioned recently."""
    mentioned = {_source(group) for group in all_groups if is_recent(group.notified, now)}
    return {group.id for group in due if _source(group) not in mentioned}


def _source(group: Group) -> tuple[str, str, bool]:
    """Transient failures count separately: a source that starts to time out has a new problem."""
    return group.signature.queue, group.signature.source, group.signature.is_transient


def _spent(budget: DigestBudget, settings: Settings, now: float) -> float:
    refilled = (now - budget.last_digest_at) / seconds_per_token(settings)
    return max(budget.spent - refilled, 0.0)
