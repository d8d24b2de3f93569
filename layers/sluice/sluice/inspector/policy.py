"""Whether a group goes back by itself, and whether the admins should hear of it."""

from attrs import frozen

from sluice.inspector.scope import Scope
from sluice.inspector.settings import Rule, Settings
from sluice.inspector.state import UNSENDABLE, Group, Notified

GROWTH = 10
LONGEST_DELAY = 86400.0

_MOVED_BY_AWS = {"sqs", "destination", "eventbridge"}


@frozen
class Decision:
    target: str
    why_kept: str = ""
    """Empty: it is retried."""


def rule_for(group: Group, settings: Settings) -> Rule | None:
    matching = (
        rule for rule in settings.rules if rule.matches(group.signature.source, group.cause)
    )
    return next(matching, None)


def decide(group: Group, settings: Settings, scope: Scope) -> Decision:
    kind, rule = group.signature, rule_for(group, settings)
    target = (rule and rule.to) or kind.target
    # Sluice's own consumers send a letter when they give up. If AWS moved it, they had not.
    is_transient = kind.is_transient or (
        scope.is_own(target) and kind.envelope_type in _MOVED_BY_AWS
    )
    reasons = {
        "the letters do not hold what was sent": not kind.has_payload,
        "they are of many kinds": kind.envelope_type == "mixed",
        "the API may have acted on them, and retry_on_timeout is off": kind.is_outcome_unknown,
        "a rule says so": rule and not rule.retry,
        "no cause is given, and no rule says to retry": not (rule or is_transient or group.cause),
        "it does not look transient": not (rule or is_transient),
        "they do not name a queue or function to go back to": not target,
        f"{target} is not in RetryTargetArns": not scope.may_send_to(target),
        "max_retries is 0": not settings.max_retries,
    }
    return Decision(target, next((reason for reason, holds in reasons.items() if holds), ""))


def delay(retries: int, settings: Settings) -> float:
    """It has no jitter, which would change the order of a FIFO group."""
    return min(settings.retry_delay * 2.0**retries, LONGEST_DELAY)


def out_of_retries(group: Group, settings: Settings) -> int:
    last = max(settings.max_retries, 1)
    return sum(n for retries, n in group.by_retries.items() if last <= retries < UNSENDABLE)


def is_news(told: Notified | None, count: int, settings: Settings, now: float) -> bool:
    if told is None:
        return True
    has_grown = count >= GROWTH * max(told.count, 1)
    return count > 0 and (has_grown or now - told.at >= settings.remind_after)


def needs_telling(group: Group, settings: Settings, now: float) -> bool:
    """The end of its retries is news too: the last notice said that nobody need act."""
    if not (group.count or group.retried):  # It was discarded while its digest waited.
        return False
    has_run_out = out_of_retries(group, settings) and not (
        group.notified and group.notified.was_out_of_retries
    )
    return bool(has_run_out) or is_news(group.notified, group.count, settings, now)
