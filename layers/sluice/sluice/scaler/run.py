"""One round of the scaler. Whatever cannot be read changes nothing."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from attrs import evolve, frozen

from sluice.incidents import Incidents
from sluice.lease import Lease
from sluice.notices import Notice, span
from sluice.ports import CallFailed, Clock, Depth, GroupSize, Parameters, Store
from sluice.records import Record
from sluice.scaler.settings import Settings
from sluice.scaler.sizing import Hold, decide
from sluice.settings import BadSetting, load_or_notify

LEASE_LASTS = 58.0  # Longer than the function runs, and over before the next round.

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
    record = Record(ports.store, "hold", Hold)
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
        # Of two rounds, the one with the older counts could otherwise write last.
        if not (lease := Lease.take(ports.store, "scaler", ports.clock, LEASE_LASTS)):
            return Report("Another round is running.")
        with lease:
            size, depth, now = ports.group.size(), ports.depth(), ports.clock.time()
            hold = record.update(lambda old: decide(old, depth, size, settings, now))
            if hold.size != size.desired:
                ports.group.resize(hold.size)
                log.info("Resized", extra={"from": size.desired, "to": hold.size})
    except (BadSetting, CallFailed) as error:
        with suppress(CallFailed):  # Work may have come and gone unseen.
            record.update(lambda old: evolve(old, empty_since=None))
        if isinstance(error, CallFailed):
            raise
        return Report(f"Nothing is changed. {error}")

    for key, notice in _notices(ports.group.name, hold, depth, size, settings, now).items():
        if notice:
            ports.incidents.report(f"scaler/{key}", notice)
        else:
            ports.incidents.resolve(f"scaler/{key}")
    return Report("Resized." if hold.size != size.desired else "Unchanged.", hold.size)


def _notices(
    group: str, hold: Hold, depth: Depth, size: GroupSize, settings: Settings, now: float
) -> dict[str, Notice | None]:
    first, held_for = settings.steps[0][1], now - (hold.trickle_since or now)
    at_most = Notice(
        f"{group} is held back by its maximum",
        f"The steps call for {hold.wanted} workers, and its maximum is {size.maximum}. "
        f"The backlog is {depth.total:,}. Raise the group's maximum, or lower `steps`.",
        "warning",
    )
    at_least = Notice(
        f"{group} is held up by its minimum",
        f"The first step is {first} workers, and its minimum is {size.minimum}. Lower the group's "
        "minimum, or raise the first of `steps`.",
        "warning",
    )
    trickle = Notice(
        f"A trickle is holding {group} at its size",
        f"It has kept {hold.size} workers for {span(held_for)} with little to do, as the queue "
        f"never stays empty. Now {depth.visible:,} are waiting, {depth.in_flight:,} in flight and "
        f"{depth.delayed:,} delayed.\n\nLook for a message that keeps failing, or a steady sender. "
        "You can lower the group by hand: it is raised only to what the backlog calls for.",
        "warning",
    )
    notices = {
        "maximum": at_most if hold.wanted > size.maximum else None,
        "minimum": at_least if first < size.minimum else None,
    }
    if hold.trickle_since and hold.empty_since:  # This may be its end, or only a gap in it.
        return notices
    return notices | {"trickle": trickle if held_for >= settings.hold_alert_after else None}
