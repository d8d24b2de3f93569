"""Reads each part's state from its queue and its read model. It changes nothing."""

import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from attrs import Factory, frozen

from sluice.aws.calls import CONFIG
from sluice.aws.dynamodb import DynamoIndex
from sluice.aws.targets import Queues
from sluice.inspector import status as inspector
from sluice.invalidator import status as invalidator
from sluice.invalidator.changes import Changes
from sluice.invalidator.settings import Settings as InvalidatorSettings
from sluice.invalidator.state import Invalidation
from sluice.ports import Depth, SluiceError, is_fifo
from sluice.processor import status as processor
from sluice.processor.limits.turns import QuotaWait
from sluice.processor.rates import NO_LIMIT, Rate
from sluice.processor.settings import Settings as ProcessorSettings
from sluice.processor.uploads import status as uploads
from sluice.processor.uploads.state import UploadReport
from sluice.scaler import status as scaler
from sluice.settings import BadSetting, load, load_with_overrides, split_list
from sluice.watchdog import status as watchdog
from sluice_cli.services.settings import SETTINGS_CLASSES, parameters_of
from sluice_cli.services.stack import Stack
from sluice_cli.services.uploads.service import reports_of


@frozen
class InvalidatorState:
    pending: int
    latest: dict[str, Invalidation | None]
    """Each distribution's latest invalidation, if it has had one."""
    dry_runs: list[str]
    """The distributions for which nothing is sent."""
    bad_overrides: dict[str, list[str]]
    """The names of the bad settings that have stopped a distribution."""
    queued: int
    """Those of the pending changes that have not yet been routed to their distributions."""
    stored: dict[str, Changes]
    """The others, by distribution."""


@frozen
class ProcessorState:
    depth: Depth
    rate: Rate | None
    """It is None while a setting is bad or missing."""
    cost_rate: Rate
    batch_size: int
    """The most jobs that one message may hold."""
    concurrency: int
    is_paused_by_setting: bool
    outage: str | None
    """The latest failure, while the circuit breaker is open."""
    paused_for: float
    """The seconds that are left of a pause that the API asked for."""
    quota_wait: QuotaWait | None
    """The spent quota that jobs are waiting for."""
    slowed_to: float | None
    """In calls a second, while throttles keep the pace under `rate`."""
    last_delivery_at: float | None
    blocking_job: processor.BlockingJob | None
    """The job that holds up its message group. Only a FIFO queue can have one."""
    capacity: processor.Capacity | None
    """It is None while a setting is bad or missing."""
    open_uploads: list[UploadReport]
    """With the oldest first."""
    uploads_error: str
    """Why the open uploads could not be read."""

    @property
    def calls_a_minute(self) -> float | None:
        return 60 * self.rate.per_second if self.rate else None

    @property
    def seconds_to_clear(self) -> float | None:
        if not self.capacity:
            return None
        return uploads.seconds_to_clear(self.depth.total, self.open_uploads, self.capacity)

    @property
    def unqueued_rows(self) -> int:
        return sum(map(uploads.unqueued, self.open_uploads))


InspectorState = inspector.Status


@frozen
class QueueHealth:
    arn: str
    health: str
    """It is `healthy`, `not watched`, or the watchdog's name for the problem."""
    since: float | None


@frozen
class WatchdogState:
    queues: list[QueueHealth]


@frozen
class ScalerState:
    group_name: str
    workers: int | None
    """It is None until the scaler has sized the group."""
    backlog: int
    empty_since: float | None


State = InvalidatorState | ProcessorState | InspectorState | WatchdogState | ScalerState


@frozen
class PartStatus:
    name: str
    state: State | None
    """It is None if the part could not be read. `error` then says why."""
    bad_settings: list[str] = Factory(list)
    """The names of the bad or missing settings that have stopped the part."""
    error: str = ""


def read_parts(stack: Stack) -> Iterator[PartStatus]:
    """Yields each part that is switched on. One that cannot be read does not stop the others."""
    for part in parts_with_state(stack):
        try:
            yield read_part(stack, part)
        except SluiceError as error:
            yield PartStatus(part, None, error=str(error))


def parts_with_state(stack: Stack) -> list[str]:
    return [part for part in stack.parts() if part in _READERS]


def read_part(stack: Stack, part: str) -> PartStatus:
    env = stack.variables_of(part.capitalize())
    settings: object = None
    bad_settings = []
    try:
        settings = load(SETTINGS_CLASSES[part], parameters_of(stack, part))
    except BadSetting as error:
        bad_settings = error.names
    return PartStatus(part, _READERS[part](stack, env, settings), bad_settings)


def _invalidator(stack: Stack, env: Mapping[str, str], settings: object) -> InvalidatorState:
    store, queue = stack.store(env["TABLE_NAME"]), stack.queue(env["CHANGE_QUEUE_URL"])
    ids = split_list(env["DISTRIBUTION_IDS"])
    found = invalidator.read(store, queue, ids, split_list(env["SITE_BUCKET"]))
    latest = {id_: sent if sent.id else None for id_, sent in found.latest.items()}
    parameters = parameters_of(stack, "invalidator")
    own, bad = load_with_overrides(InvalidatorSettings, parameters, ids) if settings else ({}, {})
    dry_runs = [id_ for id_, each in own.items() if each.dry_run]
    names = {id_: bad[id_].names for id_ in bad}
    return InvalidatorState(found.pending, latest, dry_runs, names, found.queued, found.stored)


def _processor(
    stack: Stack, env: Mapping[str, str], settings: ProcessorSettings | None
) -> ProcessorState:
    queue = stack.queue(env["JOB_QUEUE_URL"])
    now, concurrency = time.time(), int(env["CONCURRENCY"])
    found = processor.read(stack.store(env["TABLE_NAME"]), now)
    open_uploads, uploads_error = [], ""
    try:
        if reports := reports_of(stack, env):
            open_uploads = uploads.open_uploads(reports, now)
    except SluiceError as error:  # A policy that was written for the first release lacks the table.
        uploads_error = str(error)
    return ProcessorState(
        depth=queue.depth(),
        rate=settings.rate if settings else None,
        cost_rate=settings.cost_rate if settings else NO_LIMIT,
        batch_size=settings.batch_size if settings else 1,
        concurrency=concurrency,
        is_paused_by_setting=bool(settings and settings.paused),
        outage=found.outage,
        paused_for=found.paused_for,
        quota_wait=found.quota_wait,
        slowed_to=found.slowed_to,
        last_delivery_at=found.last_delivery_at,
        blocking_job=found.blocking_job if is_fifo(queue) else None,
        capacity=found.capacity(settings, concurrency, now) if settings else None,
        open_uploads=open_uploads,
        uploads_error=uploads_error,
    )


def _inspector(stack: Stack, env: Mapping[str, str], _: object) -> InspectorState:
    client = stack.session.client("dynamodb", config=CONFIG)
    return inspector.read(DynamoIndex(client, env["TABLE_NAME"]))


def _watchdog(stack: Stack, env: Mapping[str, str], settings: object) -> WatchdogState:
    store, queues = stack.store(env["TABLE_NAME"]), []
    without_problem = "healthy" if settings else "not watched"
    for arn in split_list(f"{env['JOB_QUEUE_ARN']},{env['WATCHED_QUEUE_ARNS']}"):
        found = watchdog.read(store, arn)
        queues.append(QueueHealth(arn, found.problem or without_problem, found.since))
    return WatchdogState(queues)


def _scaler(stack: Stack, env: Mapping[str, str], _: object) -> ScalerState:
    found = scaler.read(stack.store(env["TABLE_NAME"]))
    queue = Queues(stack.session.client("sqs", config=CONFIG)).queue(env["QUEUE_ARN"])
    backlog = queue.depth().total
    empty_since = None if backlog else found.empty_since
    return ScalerState(env["GROUP_NAME"], found.workers, backlog, empty_since)


# Each takes the stack, the function's environment variables, and the settings if they are valid.
_READERS: dict[str, Callable[[Stack, Mapping[str, str], Any], State]] = {
    "invalidator": _invalidator,
    "processor": _processor,
    "inspector": _inspector,
    "watchdog": _watchdog,
    "scaler": _scaler,
}
