"""Writes the digest: a round's one notice for a channel. It must read well as plain email."""

from collections.abc import Mapping

from sluice import arns
from sluice.inspector import policy
from sluice.inspector.digest_budget import RECENT_SECONDS
from sluice.inspector.sample_policy import Sample
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import Group
from sluice.inspector.why import Finding
from sluice.masking.text import one_line
from sluice.notices import MAX_TEXT, SECTION_BREAK, Notice, and_more, counted, moment

MAX_COLLECTED_GROUPS = 10
MAX_SAMPLES_IN_FULL = 3
MAX_GROUPS_PER_SAMPLE = 5
MAX_ADDRESS = 1100  # An S3 key has up to 1,024 bytes.
BRIEF_CAUSE = 100
NO_CAUSE = "None given. These letters are grouped by {}."


def in_full(collected: list[Group], samples: list[Sample]) -> list[Group]:
    """The groups that a digest describes in full."""
    sampled = (each.due[:MAX_GROUPS_PER_SAMPLE] for each in samples[:MAX_SAMPLES_IN_FULL])
    return [*(group for some in sampled for group in some), *collected[:MAX_COLLECTED_GROUPS]]


def compose(
    collected: list[Group],
    samples: list[Sample],
    findings: Mapping[str, Finding],
    settings: Settings,
    scope: Scope,
    options: str,
) -> Notice:
    """`findings` are by group id. `options` are the command-line options that select this stack."""
    sections = [
        each for sample in samples[:MAX_SAMPLES_IN_FULL] for each in _sample(sample, findings)
    ]
    sections += [
        _collected_group(group, findings.get(group.id), settings, scope, options)
        for group in collected[:MAX_COLLECTED_GROUPS]
    ]
    omitted = len(collected[MAX_COLLECTED_GROUPS:])
    room = MAX_TEXT - 1000 - len(SECTION_BREAK.join(sections))
    for brief in map(_in_brief, samples[MAX_SAMPLES_IN_FULL:]):
        if (room := room - len(brief + SECTION_BREAK)) > 0:
            sections.append(brief)
        else:
            omitted += 1
    if omitted:
        sections.append(and_more(f"`sluice dlq list {options}` shows these groups", omitted))
    return Notice(_title(collected, samples), SECTION_BREAK.join(sections), "warning")


def action(group: Group, settings: Settings, scope: Scope) -> str:
    """Says what Sluice does with the letters of a collected group."""
    decision = policy.decide(group, settings, scope)
    if not decision.is_retried:
        return f"Archived, and not retried: {decision.why_kept}."
    times = f"{settings.max_retries} time{'' if settings.max_retries == 1 else 's'}"
    done, which, target = "Archived.", "Each", arns.name_of(decision.target)
    if group.unsendable:
        done += f" {group.unsendable:,} cannot be sent to {target}, and will stay in the archive."
        which = "Any other letter"
    if failed := policy.out_of_retries(group, settings):
        return (
            f"{done} {failed:,} failed again after being retried {times}, and will stay in the "
            "archive."
        )
    return f"{done} {which} goes back to {target} automatically, up to {times}."


def facts(group: Group, finding: Finding | None = None) -> list[str]:
    """The lines that describe a group. A line with nothing to say is left out."""
    others = " (and other causes, as there are too many groups)" * group.signature.has_other_causes
    basis = "the type of their job" if group.job else "the fields of their bodies"
    verdict = "Transient" if group.signature.is_transient else "Not transient"
    results = group.results
    lines = {
        "Cause": f"{group.cause or NO_CAUSE.format(basis)}{others}",
        "Job": group.job,
        "In": group.frame,
        "Kind": group.reason and f"{verdict}, because {group.reason}.",
        "Logs": finding
        and (f"{finding.error} ({finding.summary})" if finding.error else finding.summary),
        "Seen": f"first at {moment(group.first_seen)}, last at {moment(group.last_seen)}",
        "Again": group.recurred_at and _recurrence(group),
        "Tried": results.sent
        and f"{results.sent:,} retried since {moment(results.since)}, "
        f"and {results.came_back:,} came back.",
        "Sample": group.sample or " ",
        "Rows": group.rows and _rows(group),
    }
    return [f"{name + ':':8}{text}".rstrip() for name, text in lines.items() if text]


def _recurrence(group: Group) -> str:
    emptied = f" at {moment(group.emptied_at)}" if group.emptied_at else ""
    returned = moment(group.recurred_at)
    return f"This is a recurrence. The group was emptied{emptied}, and returned at {returned}."


def shown_file(address: str) -> str:
    """It is not masked, as `sluice upload` needs the exact name."""
    return one_line(address, MAX_ADDRESS)


def _rows(group: Group) -> str:
    by_file: dict[str, list[int]] = {}
    for file, number in sorted(group.rows):
        by_file.setdefault(file, []).append(number)
    named = "; ".join(
        f"{shown_file(file)}, row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
        for file, numbers in by_file.items()
    )
    others = group.count - len(group.rows)
    return f"{named} (and {others:,} more)" if others > 0 else named


def _title(collected: list[Group], samples: list[Sample]) -> str:
    count = sum(map(_size, collected)) + sum(sample.state.depth for sample in samples)
    sources = {group.signature.source for group in collected} | {each.queue for each in samples}
    where = arns.name_of(min(sources)) if len(sources) == 1 else f"{len(sources)} sources"
    groups = [*collected, *(group for sample in samples for group in sample.due)]
    warning = ", with a recurrence" * any(map(_has_just_recurred, groups))
    warning += ", some about to expire" * any(sample.expires_at for sample in samples)
    return " ".join(f"{_letters(count)} from {where}{warning}".split())


def _has_just_recurred(group: Group) -> bool:
    """A reminder, which comes later, is not about the recurrence."""
    return bool(group.notified and group.notified.at - group.recurred_at < RECENT_SECONDS)


def _collected_group(
    group: Group, finding: Finding | None, settings: Settings, scope: Scope, options: str
) -> str:
    decision = policy.decide(group, settings, scope)
    show = f"sluice dlq show {group.id} {options}"
    are_kept = decision.why_kept or group.unsendable or policy.out_of_retries(group, settings)
    if not (group.count and are_kept):
        steps = [f"Next:   No action is needed. For details: {show}"]
    elif not group.signature.has_payload:
        steps = [f"Next:   {show}"]
    else:
        to = "" if scope.may_send_to(decision.target) else f" --to {decision.target or 'ARN'}"
        steps = [f"Next:   {show}", f"Once fixed: sluice dlq retry {group.id}{to} {options}"]
    if group.count and group.is_plain_redrive:
        steps.insert(0, f"Why:    sluice dlq why {group.id} {options}")
    source = arns.name_of(group.signature.source)
    done = action(group, settings, scope) if group.count else "They have all been retried."
    heading = f"{_letters(_size(group))} from {source} (group {group.id})"
    return _section(heading, *facts(group, finding), f"Sluice: {done}", *steps)


def _size(group: Group) -> int:
    """A group can be empty, if all its letters were retried before a digest could be sent."""
    return group.count or group.retried


def _sample(sample: Sample, findings: Mapping[str, Finding]) -> list[str]:
    sections = [_expiry_warning(sample)] if sample.expires_at else []
    shown = sample.due[:MAX_GROUPS_PER_SAMPLE]
    sections += [_sampled_group(group, findings.get(group.id), sample) for group in shown]
    if omitted := len(sample.due[MAX_GROUPS_PER_SAMPLE:]):
        sections.append(and_more(f"`{_peek(sample)}` shows these groups", omitted))
    return sections


def _in_brief(sample: Sample) -> str:
    if sample.expires_at:
        return _expiry_warning(sample)
    largest = sample.due[0]
    label, text = ("Cause: ", largest.cause) if largest.cause else ("Job:   ", largest.job)
    return _section(
        _depth(sample) + " This is a recurrence." * _has_just_recurred(largest),
        *([f"{label} {one_line(text, BRIEF_CAUSE)}"] if text else []),
        f"Next:   {_peek(sample)}",
    )


def _sampled_group(group: Group, finding: Finding | None, sample: Sample) -> str:
    source = arns.name_of(group.signature.source)
    return _section(
        f"{_depth(sample)} {group.count:,} in a sample of {sample.size:,} came from {source} "
        f"(group {group.id}).",
        *facts(group, finding),
        "Sluice: Left them in the queue.",
        *([f"Why:    sluice dlq why {sample.queue}"] if group.is_plain_redrive else []),
        f"Next:   {_peek(sample)}",
    )


def _expiry_warning(sample: Sample) -> str:
    return _section(
        f"SQS will start to delete the letters in {arns.name_of(sample.queue)} at "
        f"{moment(sample.expires_at or 0)}, when their retention period ends.",
        "Redrive them, or move the queue to the stack parameter CollectedQueueArns to have them "
        "archived.",
        f"Next:   {_peek(sample)}",
    )


def _section(heading: str, *lines: str) -> str:
    return "\n  ".join([heading, *lines])


def _depth(sample: Sample) -> str:
    return f"{arns.name_of(sample.queue)} holds about {_letters(sample.state.depth)}."


def _peek(sample: Sample) -> str:
    return f"sluice dlq peek {sample.queue}"


def _letters(count: int) -> str:
    return counted(count, "dead letter")
