"""One run of the watchdog. For each queue: sample its depth, diagnose it, and notify of changes."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from sluice import arns
from sluice.incidents import Incidents
from sluice.ports import CallFailed, Clock, Conflict, Depth, Parameters, Store
from sluice.settings import BadSetting, load_or_notify
from sluice.watchdog import notices, uploads
from sluice.watchdog.diagnosis import Metric, next_state
from sluice.watchdog.settings import Settings, Thresholds
from sluice.watchdog.state import UPLOADS_INCIDENT, QueueState, incident_key, queue_record

if TYPE_CHECKING:
    from sluice.processor.uploads.state import UploadReport

REPORT_UNREADABLE_AFTER = 600.0  # A shorter `dead_after` takes its place.

log = logging.getLogger(__name__)


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    store: Store
    incidents: Incidents
    queues: tuple[str, ...]
    depth: Callable[[str], Depth]
    metric: Callable[[str, str, float, float], float | None]
    """Given a queue's name, a metric's name, a start and an end, it returns the metric's sum."""
    is_held_back: Callable[[str, bool], bool]
    """Given a queue and whether it is empty, it says if the consumer has stopped on purpose."""
    call_interval: Callable[[str], float]
    """The seconds that a rate limit puts between the consumer's jobs, or 0 if that is unknown."""
    job_queue: str = ""
    """The ARN of the processor's queue, if the stack has one."""
    open_uploads: Callable[[], Iterable["UploadReport"]] = tuple


def run(ports: Ports) -> dict[str, str]:
    """Returns a word or two about each queue, by its ARN."""
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    except BadSetting:  # The admins have been notified. Raising would set off an alarm as well.
        return dict.fromkeys(ports.queues, "not watched")
    results, failures = {}, []
    for arn in ports.queues:
        try:
            with suppress(Conflict):  # An overlapping run has just checked this queue.
                results[arn] = _check(ports, arn, settings.for_queue(arns.name_of(arn)))
        except CallFailed as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return results


def _check(ports: Ports, arn: str, thresholds: Thresholds) -> str:
    record, now, name = queue_record(ports.store, arn), ports.clock.time(), arns.name_of(arn)
    before, version = record.load()
    try:
        depth = ports.depth(arn)
    except CallFailed as error:
        _note_unreadable(ports, arn, error, thresholds, now)
        return "unreadable"
    if before.unreadable_since:
        ports.incidents.resolve(incident_key(arn, "unreadable"))

    # An empty queue is asked about until it is no longer held back, so that its incident can lapse.
    is_held_back = (depth.total > 0 or before.is_held_back) and ports.is_held_back(
        arn, not depth.total
    )
    if is_idle_on_purpose := is_held_back and depth.total > 0:
        after = QueueState(problem=before.problem)  # Time in this state counts towards nothing.
    else:
        if depth.total:
            thresholds = thresholds.with_call_interval(ports.call_interval(arn))
        after = next_state(before, depth, thresholds, _metric(ports, name, now), now)
    has_emptied = not depth.total and (before.history.samples or before.is_held_back)
    emptied_at = now if has_emptied else before.emptied_at
    if (after := evolve(after, is_held_back=is_held_back, emptied_at=emptied_at)) != before:
        record.swap(after, version)

    health = "held back" if is_idle_on_purpose else _report_health(ports, arn, after, depth, now)
    if arn == ports.job_queue and uploads.is_check_due(now):
        _check_uploads(ports, 0.0 if depth.total else now - emptied_at, now)
    return health


def _report_health(ports: Ports, arn: str, state: QueueState, depth: Depth, now: float) -> str:
    if state.problem:
        notice = notices.unhealthy(state.problem, arns.name_of(arn), depth, now)
        ports.incidents.report(incident_key(arn, "health"), notice)
        return state.problem.kind
    ports.incidents.resolve(incident_key(arn, "health"), notices.counts(depth))
    return "healthy"


def _check_uploads(ports: Ports, empty_for: float, now: float) -> None:
    """Other jobs in the queue prevent a new warning, but do not resolve an open one."""
    if not (stale := list(uploads.stale(ports.open_uploads(), now))):
        ports.incidents.resolve(UPLOADS_INCIDENT)
    elif empty_for >= uploads.STALLED_AFTER:
        options = f"--stack {ports.incidents.admins.stack} --region {ports.job_queue.split(':')[3]}"
        ports.incidents.report(UPLOADS_INCIDENT, notices.stalled_uploads(stale, options))


def _note_unreadable(
    ports: Ports, arn: str, error: CallFailed, thresholds: Thresholds, now: float
) -> None:
    log.warning("Could not read a queue's depth", extra={"queue": arn, "cause": str(error)})
    state = queue_record(ports.store, arn).update(
        lambda old: evolve(old, unreadable_since=old.unreadable_since or now)
    )
    if now - (state.unreadable_since or now) >= min(thresholds.dead, REPORT_UNREADABLE_AFTER):
        notice = notices.unreadable(arns.name_of(arn), str(error))
        ports.incidents.report(incident_key(arn, "unreadable"), notice)


def _metric(ports: Ports, queue_name: str, now: float) -> Metric:
    """CloudWatch is asked only when the samples look suspicious, and only once for each sum."""

    @cache
    def read(name: str, seconds: float) -> float | None:
        try:
            return ports.metric(queue_name, name, now - seconds, now)
        except CallFailed as error:
            log.warning("Could not read a metric", extra={"queue": queue_name, "cause": str(error)})
            return None

    return read
