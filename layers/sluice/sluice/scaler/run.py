"""One run of the scaler: read the queue and the group, resize the group, and update the warnings.

If the settings, the queue or the group cannot be read, the group keeps its size.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from attrs import evolve, frozen

from sluice.incidents import Incidents
from sluice.lease import Lease
from sluice.ports import CallFailed, Clock, Depth, GroupSize, Parameters, Store
from sluice.scaler import notices
from sluice.scaler.settings import Settings
from sluice.scaler.sizing import next_state
from sluice.scaler.state import LEASE_NAME, group_record
from sluice.settings import BadSetting, load_or_notify

LEASE_SECONDS = 58.0  # The lease outlasts the function's timeout, and ends before the next run.

log = logging.getLogger(__name__)


class Group(Protocol):
    @property
    def name(self) -> str: ...
    def size(self) -> GroupSize: ...
    def resize(self, workers: int) -> None: ...


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    store: Store
    incidents: Incidents
    depth: Callable[[], Depth]
    group: Group


@frozen
class Report:
    status: str
    workers: int | None = None


def run(ports: Ports) -> Report:
    record = group_record(ports.store)
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
        # Without the lease, an overlapping run with older counts could resize the group last.
        if not (lease := Lease.take(ports.store, LEASE_NAME, ports.clock, LEASE_SECONDS)):
            return Report("Another run is in progress.")
        with lease:
            size, depth, now = ports.group.size(), ports.depth(), ports.clock.time()
            state = record.update(lambda old: next_state(old, depth, size, settings, now))
            if state.workers != size.desired:
                ports.group.resize(state.workers)
                log.info("Resized", extra={"from": size.desired, "to": state.workers})
    except (BadSetting, CallFailed) as error:
        # The queue may have had work during this run, so the wait to scale in starts again.
        with suppress(CallFailed):
            record.update(lambda old: evolve(old, empty_since=None))
        if isinstance(error, CallFailed):
            raise
        return Report(f"The group was not resized. {error}")

    warnings = notices.by_incident(ports.group.name, state, depth, size, settings, now)
    for key, notice in warnings.items():
        ports.incidents.update(key, notice)
    return Report("Resized." if state.workers != size.desired else "Unchanged.", state.workers)
