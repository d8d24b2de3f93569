"""Decides what in a stack's state needs a person. What Sluice will put right by itself does not."""

from collections.abc import Iterator, Mapping
from typing import Literal

from attrs import frozen

from sluice import arns
from sluice.notices import counted, span
from sluice.watchdog import notices as watchdog_notices
from sluice_cli.services.dead_letters.views import GroupList
from sluice_cli.services.problems import Problem
from sluice_cli.services.status import InvalidatorState, PartStatus, ProcessorState, WatchdogState


@frozen
class Concern:
    part: str
    level: Literal["problem", "warning"]
    """A warning is about something that may be meant, or that will end by itself."""
    title: str
    detail: str = ""
    remedy: Literal["setting", "letters", "upload", "resume", "doctor", ""] = ""
    """Where to deal with it."""
    subject: str = ""
    """The name of that setting or upload."""


def concerns(
    parts: Mapping[str, PartStatus | Problem],
    letters: GroupList | None,
    alarms: Mapping[str, str] | Problem,
    now: float,
) -> list[Concern]:
    """The problems come first."""
    found = [each for name, part in parts.items() for each in _of_part(name, part, now)]
    found += _of_letters(letters) if letters else []
    if isinstance(alarms, Problem):
        found.append(Concern("", "warning", "The stack's alarms cannot be read", alarms.text))
    else:
        found += [Concern("", "problem", f"The alarm {a} is raised", alarms[a]) for a in alarms]
    return sorted(found, key=lambda each: each.level != "problem")


def is_unused(part: PartStatus) -> bool:
    """The default stack has a processor, but many users have no API and never set it up."""
    state = part.state
    if not (isinstance(state, ProcessorState) and "url" in part.bad_settings):
        return False
    return not (state.depth.total or state.last_delivery_at or state.open_uploads)


def _of_part(name: str, part: PartStatus | Problem, now: float) -> Iterator[Concern]:
    if isinstance(part, Problem):
        yield Concern(name, "warning", f"The {name} cannot be read", part.summary)
        return
    if part.bad_settings and not is_unused(part):
        title, first = f"A bad or missing setting has stopped the {name}", part.bad_settings[0]
        detail = f"Check {_names(part.bad_settings)}."
        yield Concern(name, "problem", title, detail, "setting", f"{name}/{first}")
    match part.state:
        case InvalidatorState():
            yield from _of_invalidator(part.state)
        case ProcessorState():
            yield from _of_processor(part.state, now)
        case WatchdogState():
            yield from _of_watchdog(part.state, now)


def _of_invalidator(state: InvalidatorState) -> Iterator[Concern]:
    for id_, names in state.bad_overrides.items():
        title, setting = f"A bad setting has stopped {id_}", f"invalidator/{id_}/{names[0]}"
        yield Concern(
            "invalidator", "problem", title, f"Check {_names(names)}.", "setting", setting
        )
    if state.dry_runs:
        title = f"No invalidations are sent for {', '.join(state.dry_runs)}"
        yield Concern("invalidator", "warning", title, "`dry_run` is on.", "setting", "dry_run")


def _of_processor(state: ProcessorState, now: float) -> Iterator[Concern]:
    part = "processor"
    if state.outage is not None:
        detail = f"{state.outage} (The circuit breaker closes when a probe succeeds.)"
        yield Concern(part, "problem", "Deliveries have stopped, as every job fails", detail)
    if (job := state.blocking_job) and not job.will_be_skipped:
        title = f"The job {job.message_id} is holding up its message group"
        yield Concern(part, "problem", title, f"{job.failure} (`sluice skip` dead-letters it.)")
    if state.is_paused_by_setting:
        title, detail = "The processor is paused", "Jobs stay queued while `paused` is true."
        yield Concern(part, "warning", title, detail, "setting", "processor/paused")
    if state.paused_for:
        detail = f"The pause ends in {span(state.paused_for)}."
        yield Concern(part, "warning", "The API has asked for a pause", detail, "resume")
    if wait := state.quota_wait:
        detail = f"Jobs wait for {span(max(wait.until - now, 0))}."
        yield Concern(part, "warning", wait.reason, detail)
    if state.uploads_error:
        yield Concern(part, "warning", "The uploads cannot be read", state.uploads_error)
    if paused := [each for each in state.open_uploads if each.state == "paused"]:
        oldest, others = paused[0], len(paused) - 1
        title = f"{oldest.upload.key} is paused" + f", with {others:,} more" * bool(others)
        detail = f"{oldest.reason} Rows waiting: {sum(each.waiting for each in paused):,}.".strip()
        yield Concern(part, "warning", title, detail, "upload", "" if others else oldest.name)


def _of_watchdog(state: WatchdogState, now: float) -> Iterator[Concern]:
    for queue in state.queues:
        name = arns.name_of(queue.arn)
        if queue.health == "unreadable":
            yield Concern(
                "watchdog", "problem", f"The watchdog cannot read {name}", remedy="doctor"
            )
        elif queue.health in watchdog_notices.TEXTS:
            title, _, advice = watchdog_notices.TEXTS[queue.health]
            detail = f"This began {span(max(now - (queue.since or now), 0))} ago. {advice}"
            yield Concern("watchdog", "problem", title.format(queue=name), detail)


def _of_letters(letters: GroupList) -> Iterator[Concern]:
    if kept := [each for each in letters.groups if each.kept and not each.muted_until]:
        largest, count = max(kept, key=lambda each: each.kept), sum(each.kept for each in kept)
        title = f"{counted(count, 'dead letter')} will not be retried automatically"
        detail = f"The largest group has {largest.kept:,}: {largest.group.summary}"
        yield Concern("inspector", "problem", title, detail, "letters")
    if depths := {arn: depth for arn, depth in letters.sampled_queues.items() if depth}:
        where = arns.name_of(min(depths)) if len(depths) == 1 else f"{len(depths):,} queues"
        title = f"{counted(sum(depths.values()), 'dead letter')} in {where}"
        detail = "They are only sampled, so SQS deletes them when their retention ends."
        yield Concern("inspector", "problem", title, detail, "letters")
    if letters.not_collected:
        title = "Some queues match a pattern, but are not collected"
        yield Concern("inspector", "warning", title, remedy="letters")


def _names(settings: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in settings)
