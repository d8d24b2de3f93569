"""Applies the settings to a group: whether and when it is retried, and who hears about it."""

from attrs import frozen

from sluice.inspector import rules
from sluice.inspector.frameworks import WITH_ERROR_QUEUES
from sluice.inspector.rules import Mute, Route, Rule
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import MIXED, UNSENDABLE, Group

MAX_DELAY = 86400.0

_MOVED_BY_AWS = {"sqs", "destination", "eventbridge"}


@frozen
class Decision:
    target: str
    why_kept: str = ""
    """Why the letters are not retried automatically. It is empty if they are."""

    @property
    def is_retried(self) -> bool:
        return not self.why_kept


def rule_for(group: Group, settings: Settings) -> Rule | None:
    signature = group.signature
    # Stored rules may name these letters by their dead-letter queue, which was once their source.
    is_named_by_queue = signature.envelope_type in WITH_ERROR_QUEUES
    sources = _source_and_queue(group) if is_named_by_queue else [signature.source]
    found = (rule for rule in settings.rules if isinstance(rule, Rule))
    return next((rule for rule in found if rules.matches(rule, sources, group.cause)), None)


def channel_for(group: Group, settings: Settings) -> str:
    """The name of the channel that gets the group's digests, or "" for the usual channels."""
    routes = (rule for rule in settings.rules if isinstance(rule, Route))
    return next((rule.channel for rule in routes if _applies(rule, group)), "")


def muted_until(group: Group, settings: Settings, now: float) -> float | None:
    mutes = (rule for rule in settings.rules if isinstance(rule, Mute) and rule.until > now)
    ends = (r.until for r in mutes if group.id.startswith(r.group) and _applies(r, group))
    return max(ends, default=None)


def _applies(rule: Route | Mute, group: Group) -> bool:
    return rules.matches(rule, _source_and_queue(group), group.cause)


def _source_and_queue(group: Group) -> list[str]:
    return [group.signature.source, group.signature.queue]


def decide(group: Group, settings: Settings, scope: Scope) -> Decision:
    signature, rule = group.signature, rule_for(group, settings)
    target = (rule and rule.to) or signature.target
    # When a part of Sluice gives up on a message, it writes the letter itself. If AWS moved the
    # message instead, the part never gave up on it, so it deserves another try.
    is_transient = signature.is_transient or (
        scope.is_own(target) and signature.envelope_type in _MOVED_BY_AWS
    )
    may_retry = rule or is_transient
    reasons = {
        "the letters do not contain the original message": not signature.has_payload,
        "the letters have many different causes": signature.envelope_type == MIXED,
        "the API may have acted on them, and retry_on_timeout is off": signature.is_outcome_unknown,
        "a `keep` rule matches them": rule and not rule.retry,
        "no cause is given, and no `retry` rule matches": not (may_retry or group.cause),
        "the cause does not look transient": not may_retry,
        "they name no queue or function to retry on, and no rule gives one with `to=`": not target,
        f"{target} is not in RetryTargetArns": not scope.may_send_to(target),
        "max_retries is 0": not settings.max_retries,
    }
    return Decision(target, next((reason for reason, holds in reasons.items() if holds), ""))


def delay(retries: int, settings: Settings) -> float:
    """Exponential backoff. It has no jitter, because that would reorder a FIFO message group."""
    return min(settings.retry_delay * 2.0**retries, MAX_DELAY)


def out_of_retries(group: Group, settings: Settings) -> int:
    """How many of the group's letters failed again after their last retry."""
    last = max(settings.max_retries, 1)
    return sum(n for retries, n in group.by_retries.items() if last <= retries < UNSENDABLE)
