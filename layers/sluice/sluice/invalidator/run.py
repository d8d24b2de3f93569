"""One wake-up of the invalidator.

A message is deleted only after its change was sent to every distribution, or stored for those that
failed. A kill between any two lines leaves the change in the queue or in the backlog.
"""

from functools import partial
from typing import Literal

from attrs import Factory, define

from sluice.invalidator import flush, send, watch
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.intake import Intake
from sluice.invalidator.listing import Listings
from sluice.invalidator.ports import Ports
from sluice.invalidator.settings import Settings
from sluice.lease import Lease
from sluice.settings import load, load_or_notify

STORE_AFTER = 3600  # Each retry spends a receive, so messages cannot wait in the queue for ever.


@define
class Report:
    status: Literal["idle", "busy", "done"]
    invalidations: list[send.Invalidation] = Factory(list)
    errors: dict[str, str] = Factory(dict)
    earlier: list[send.Invalidation] = Factory(list)
    """For a flush: each distribution's last one before it, which may still be in progress."""
    warnings: list[str] = Factory(list)
    """For a flush: why it may have left something stale."""


def run(ports: Ports, deadline: float) -> Report:
    """What the alarm and the sweep ask for."""
    if not _look(ports):
        return Report("idle")
    if not (lease := Lease.take(ports.store, "invalidator", ports.clock)):
        return Report("busy")
    with lease:
        return _invalidate(ports, lease, deadline, flushing=False)


def run_flush(ports: Ports, deadline: float) -> Report:
    asked_at = ports.clock.time()
    _look(ports)
    with flush.wait_for_lease(ports) as lease:
        latest = [send.latest(ports, id_).get() for id_ in ports.distribution_ids]
        report = _invalidate(ports, lease, deadline, flushing=True)
        report.warnings = watch.flush_warnings(ports)
    report.invalidations[:0] = [each for each in latest if each.at >= asked_at]
    report.earlier = [each for each in latest if each.id and each.at < asked_at]
    return report


def _invalidate(ports: Ports, lease: Lease, deadline: float, *, flushing: bool) -> Report:
    watch.note_start(ports, lease, flushing=flushing)
    report, backlog = Report("done"), Backlog(ports)
    settings = partial(load, Settings, ports.parameters)
    with Intake(ports, settings, lease, backlog, deadline, flushing=flushing) as intake:
        while burst := intake.gather():
            owed = backlog.plus(burst.changes)
            requests = send.Round(ports, settings(), lease, Listings(ports, lease, deadline))
            requests.send(owed)
            report.invalidations += requests.sent
            report.errors = requests.errors

            all_failed = len(requests.errors) == len(ports.distribution_ids)
            if all_failed and ports.clock.time() - burst.changes.since < STORE_AFTER:
                break
            backlog.replace({id_: owed[id_] for id_ in requests.errors})
            intake.acknowledge(burst)
            watch.set_queued_since(ports, intake.waiting_since)

            # Go round again: while uploads go on, the alarm stays raised and wakes nobody.
            if not burst.message_ids or intake.is_flushing or not intake.has_time():
                break
    return report


def _look(ports: Ports) -> bool:
    """Whether there is work. Counting the queue also keeps its metrics awake."""
    depth = ports.queue.depth()
    queued_since = watch.note_queue(ports, depth)
    watch.check_bucket(ports)
    settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    owed = Backlog(ports).owed
    waiting = [changes.since for changes in owed.values()]
    if waiting := waiting + ([queued_since] if queued_since is not None else []):
        overdue = ports.clock.time() - min(waiting) - settings.max_wait
        ports.measure("Overdue", "Seconds", max(overdue, 0))
    return bool(depth.visible or owed) or watch.catch_up_at(ports) <= ports.clock.time()
