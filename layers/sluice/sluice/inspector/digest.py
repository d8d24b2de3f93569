"""The round's one notice, written to be read as a plain email."""

from datetime import UTC, datetime

from sluice import arns
from sluice.inspector import policy
from sluice.inspector.sample import Sample
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import Group
from sluice.notices import Notice

MOST_SHOWN = 10
MOST_SAMPLES_IN_FULL = 3
MOST_SHOWN_OF_A_SAMPLE = 5
NO_CAUSE = "No cause is given; grouped by the shape of the body"


def compose(
    collected: list[Group], samples: list[Sample], settings: Settings, scope: Scope, options: str
) -> Notice:
    """`options` aim a command at this stack."""
    expiring = any(sample.expires_at for sample in samples)
    held = [_held(group, settings, scope, options) for group in collected]
    sampled = [section for each in samples[:MOST_SAMPLES_IN_FULL] for section in _of_sample(each)]
    # No command lists what was sampled, so every queue is named.
    others = [_in_brief(sample) for sample in samples[MOST_SAMPLES_IN_FULL:]]
    sections = [*sampled, *held[:MOST_SHOWN], *others]
    if more := len(held[MOST_SHOWN:]):
        last = f"`sluice dlq list {options}` shows every collected group: these and {more:,} more"
        sections.append(last)
    count = sum(map(_size, collected)) + sum(s.afterwards.depth for s in samples)
    sources = {g.signature.source for g in collected} | {sample.queue for sample in samples}
    where = arns.name_of(min(sources)) if len(sources) == 1 else f"{len(sources)} sources"
    title = f"{_letters(count)} from {where}{', some about to expire' if expiring else ''}"
    return Notice(" ".join(title.split()), "\n\n".join(sections), "warning")


def action(group: Group, settings: Settings, scope: Scope) -> str:
    """What Sluice does with a collected group."""
    verdict = policy.decide(group, settings, scope)
    if verdict.why_kept:
        return f"Archived, and not retried: {verdict.why_kept}."
    limit = f"{settings.max_retries} time{'' if settings.max_retries == 1 else 's'}"
    done, each, target = "Archived.", "Each", arns.name_of(verdict.target)
    if group.unsendable:
        done += f" {group.unsendable:,} cannot be sent to {target}, and will be kept."
        each = "Any other"
    if spent := policy.out_of_retries(group, settings):
        return f"{done} {spent:,} failed again after being retried {limit}, and will be kept."
    return f"{done} {each} goes back to {target} by itself, up to {limit}."


def facts(group: Group) -> list[str]:
    others = " (and other causes, as there are too many groups)" * group.signature.has_other_causes
    return [
        f"Cause:  {group.cause or NO_CAUSE}{others}",
        f"Since:  {_when(group.first_seen)}, and last at {_when(group.last_seen)}",
        f"Sample: {group.sample}",
    ]


def _when(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def _held(group: Group, settings: Settings, scope: Scope, options: str) -> str:
    verdict = policy.decide(group, settings, scope)
    show = f"sluice dlq show {group.id} {options}"
    are_kept = verdict.why_kept or group.unsendable or policy.out_of_retries(group, settings)
    if not (group.count and are_kept):
        steps = [f"Next:   Nothing. To look: {show}"]
    elif not group.signature.has_payload:
        steps = [f"Next:   {show}"]
    else:
        to = "" if scope.may_send_to(verdict.target) else f" --to {verdict.target or 'ARN'}"
        steps = [f"Next:   {show}", f"Once fixed: sluice dlq retry {group.id}{to} {options}"]
    head = (
        f"{_letters(_size(group))} from {arns.name_of(group.signature.source)} (group {group.id})"
    )
    done = action(group, settings, scope) if group.count else "They have all been sent back."
    return _section(head, group, [f"Sluice: {done}", *steps])


def _size(group: Group) -> int:
    """Its letters may all have gone back while the digest waited."""
    return group.count or group.retried


def _of_sample(sample: Sample) -> list[str]:
    sections = [_expiring(sample)] if sample.expires_at else []
    sections += [_sampled(group, sample) for group in sample.news[:MOST_SHOWN_OF_A_SAMPLE]]
    if more := len(sample.news[MOST_SHOWN_OF_A_SAMPLE:]):
        sections.append(f"`{_peek(sample)}` shows these causes and {more:,} more")
    return sections


def _in_brief(sample: Sample) -> str:
    if sample.expires_at:
        return _expiring(sample)
    name, depth = arns.name_of(sample.queue), sample.afterwards.depth
    return f"{name} holds about {_letters(depth)}.\n  Next:   {_peek(sample)}"


def _sampled(group: Group, sample: Sample) -> str:
    head = (
        f"{group.count:,} in a sample of {sample.size:,} came from "
        f"{arns.name_of(group.signature.source)}. {arns.name_of(sample.queue)} holds about "
        f"{_letters(sample.afterwards.depth)}."
    )
    return _section(head, group, ["Sluice: Left them in the queue.", f"Next:   {_peek(sample)}"])


def _expiring(sample: Sample) -> str:
    return (
        f"Letters in {arns.name_of(sample.queue)} expire from {_when(sample.expires_at or 0)}."
        "\n  Redrive them, or move the queue to CollectedQueueArns to have them archived."
        f"\n  Next:   {_peek(sample)}"
    )


def _section(head: str, group: Group, rest: list[str]) -> str:
    return "\n  ".join([head, *facts(group), *rest])


def _peek(sample: Sample) -> str:
    return f"sluice dlq peek {sample.queue}"


def _letters(count: int) -> str:
    return f"{count:,} dead letter{'' if count == 1 else 's'}"
