"""One round of the watchdog: for each queue, sample it, judge it, and tell what has changed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from attrs import Factory, evolve, frozen

from sluice import arns
from sluice.incidents import Incidents
from sluice.ports import CallFailed, Clock, Conflict, Depth, Parameters, Store
from sluice.records import Record, stored
from sluice.settings import BadSetting, load_or_notify
from sluice.watchdog import wording
from sluice.watchdog.diagnosis import Metric, Trouble, diagnose, has_ended
from sluice.watchdog.history import History, observed
from sluice.watchdog.settings import Limits, Settings

LONGEST_QUIET_BLINDNESS = 600.0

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
    """A queue's name, a metric, a start and an end."""
    is_held_back: Callable[[str], bool]
    """Whether its consumer is paused, or has told the admins itself why it has stopped."""
    call_interval: Callable[[str], float]
    """The seconds that its consumer must leave between two jobs. 0 if that is not known."""


@stored("watched-queue")
@frozen
class Watch:
    history: History = Factory(History)
    trouble: Trouble | None = None
    blind_since: float | None = None


def run(ports: Ports) -> dict[str, str]:
    """Returns each queue's state."""
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    except BadSetting:  # The admins have been told, and need no alarm as well.
        return dict.fromkeys(ports.queues, "not watched")
    states, failures = {}, []
    for arn in ports.queues:
        try:
            with suppress(Conflict):  # Another round has just done the same.
                states[arn] = _watch(ports, arn, settings.of(arns.name_of(arn)))
        except CallFailed as error:
            failures.append(error)
    if failures:
        raise failures[0]
    return states


def _watch(ports: Ports, arn: str, limits: Limits) -> str:
    record, now, name = (
        Record(ports.store, f"queue#{arn}", Watch),
        ports.clock.time(),
        arns.name_of(arn),
    )
    before, version = record.load()
    incident, blindness = (
        f"queue/{arn.split(':')[4]}/{name}.{each}" for each in ("health", "unreadable")
    )
    try:
        depth = ports.depth(arn)
    except CallFailed as error:
        log.warning("No sample", extra={"queue": arn, "cause": str(error)})
        since = record.update(
            lambda old: evolve(old, blind_since=old.blind_since or now)
        ).blind_since
        if now - (since or now) >= min(limits.dead, LONGEST_QUIET_BLINDNESS):
            ports.incidents.report(blindness, wording.unreadable(name, str(error)))
        return "unreadable"
    if before.blind_since:
        ports.incidents.resolve(blindness)

    if is_held_back := depth.total > 0 and ports.is_held_back(arn):
        after = Watch(trouble=before.trouble)
    else:
        limits = limits.at_pace(ports.call_interval(arn)) if depth.total else limits
        after = judged(before, depth, limits, _metric(ports, name, now), now)
    if after != before:
        record.swap(after, version)
    if is_held_back:
        return "held back"
    if after.trouble:
        ports.incidents.report(incident, wording.beginning(after.trouble, name, depth, now))
        return after.trouble.kind
    ports.incidents.resolve(incident, wording.counts(depth))
    return "healthy"


def judged(watch: Watch, depth: Depth, limits: Limits, metric: Metric, now: float) -> Watch:
    """One trouble at a time, and its symptoms do not count towards the next."""
    history = observed(watch.history, depth, now, limits)
    if not (trouble := watch.trouble):
        return Watch(history, diagnose(history, limits, metric))
    if has_ended(trouble, depth, history, limits, metric, now):
        return Watch(observed(History(), depth, now, limits))
    if trouble.kind == "growing":  # It calls for more workers, and the others for a repair.
        found = diagnose(history, limits, metric)
        trouble = found if found and found.kind != "growing" else trouble
    return Watch(history, evolve(trouble, peak=max(trouble.peak, depth.total)))


def _metric(ports: Ports, queue_name: str, now: float) -> Metric:
    @cache
    def read(name: str, seconds: float) -> float | None:
        try:
            return ports.metric(queue_name, name, now - seconds, now)
        except CallFailed as error:
            log.warning("No metric", extra={"queue": queue_name, "cause": str(error)})
            return None

    return read
