"""One invocation of the invalidator, and the way of a deploy through it.

1. Each upload puts an S3 event on the change queue. The alarm or the sweep then calls `run`.
2. The run takes the lease, so that it is the only one at work.
3. It polls the queue into a buffer until the debounce rule says that the burst is over.
4. For each distribution, it turns the changed keys into paths, and sends one invalidation.
5. It stores the changes of any distribution that failed in the backlog, and deletes the messages.

A message is deleted only after its change has been sent or stored for every distribution. So a kill
between any two calls leaves the change in the queue or in the backlog.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Literal

from attrs import Factory, define

from sluice.invalidator import flush, history, state
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.buffer import Buffer
from sluice.invalidator.changes import Changes
from sluice.invalidator.distribution import NotServed
from sluice.invalidator.eventbridge import BucketEvents
from sluice.invalidator.gaps import Gaps
from sluice.invalidator.identical import EtagCache
from sluice.invalidator.listing import BucketLister
from sluice.invalidator.poller import Poller
from sluice.invalidator.ports import Ports
from sluice.invalidator.send import Sender
from sluice.invalidator.settings import Settings
from sluice.invalidator.state import Invalidation
from sluice.invalidator.unreadable import UnreadableMessages
from sluice.lease import Lease
from sluice.masking import masked_error
from sluice.notices import Notice
from sluice.ports import CallFailed
from sluice.settings import load, load_or_notify

# When every distribution fails, the messages stay queued for this long, and then their changes move
# to the backlog. They cannot stay for ever, because each retry counts towards maxReceiveCount.
STORE_AFTER = 3600

log = logging.getLogger(__name__)


@define
class Report:
    """The function's reply."""

    status: Literal["idle", "busy", "done"]
    invalidations: list[Invalidation] = Factory(list)
    errors: dict[str, str] = Factory(dict)
    """Why a distribution was not invalidated, by its id."""
    earlier: list[Invalidation] = Factory(list)
    """Each distribution's last invalidation before a flush. It may still be in progress."""
    warnings: list[str] = Factory(list)
    """Reasons why a flush may have left something stale."""


def run(ports: Ports, deadline: float) -> Report:
    """Handles a wake-up from the alarm or the sweep."""
    if not _check_for_work(ports):
        return Report("idle")
    if not (lease := Lease.take(ports.store, state.LEASE, ports.clock)):
        return Report("busy")
    with lease:
        _cover_gaps(ports, lease, is_flush=False)
        return _send_bursts(ports, lease, deadline, is_flush=False)


def run_flush(ports: Ports, deadline: float) -> Report:
    """Handles `sluice flush`, which waits for the lease and does not wait for `quiet`."""
    asked_at = ports.clock.time()
    _check_for_work(ports)
    with flush.wait_for_lease(ports.store, ports.clock) as lease:
        latest = [
            state.latest_invalidation(ports.store, id_).get() for id_ in ports.distribution_ids
        ]
        _cover_gaps(ports, lease, is_flush=True)
        report = _send_bursts(ports, lease, deadline, is_flush=True)
        report.warnings = _bucket_events(ports).flush_warnings()
    # The run that held the lease may have sent the changes because this flush asked it to.
    report.invalidations[:0] = [each for each in latest if each.at >= asked_at]
    report.earlier = [each for each in latest if each.id and each.at < asked_at]
    return report


def _check_for_work(ports: Ports) -> bool:
    """Runs the checks that need no lease, and returns whether there is anything to send."""
    events = _bucket_events(ports)
    depth = ports.queue.depth()  # This also keeps SQS publishing the metrics of an idle queue.
    queued_since = _gaps(ports).check_queue_age(depth)
    events.check(ports.incidents, ports.queue_created_at)
    settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    pending = Backlog(ports.store, ports.distribution_ids).pending

    waiting_since = [changes.since for changes in pending.values()]
    if queued_since is not None:
        waiting_since.append(queued_since)
    if waiting_since:
        overdue = ports.clock.time() - min(waiting_since) - settings.max_wait
        ports.measure("Overdue", "Seconds", max(overdue, 0))
    return bool(depth.visible or pending) or events.catch_up_at() <= ports.clock.time()


def _cover_gaps(ports: Ports, lease: Lease, *, is_flush: bool) -> None:
    """Adds the whole site to the backlog if changes may have been missed."""
    gaps, events = _gaps(ports), _bucket_events(ports)
    if lease.was_abandoned:
        gaps.note_unreleased_messages()
    gaps.catch_up(events)
    if is_flush:
        gaps.cover_for_flush(events)


def _send_bursts(ports: Ports, lease: Lease, deadline: float, *, is_flush: bool) -> Report:
    report, backlog = Report("done"), Backlog(ports.store, ports.distribution_ids)
    load_settings = partial(load, Settings, ports.parameters)
    poller = Poller(
        ports.queue, ports.store, ports.clock, lease, load_settings, deadline, is_flush=is_flush
    )
    with _buffer(ports, lease, backlog) as buffer:
        while burst := poller.wait_for_burst(buffer):
            pending = backlog.plus(burst.changes)
            sent, report.errors = _send_to_each_distribution(ports, lease, deadline, pending)
            report.invalidations += sent

            all_failed = len(report.errors) == len(ports.distribution_ids)
            if all_failed and ports.clock.time() - burst.changes.since < STORE_AFTER:
                break
            backlog.replace({id_: pending[id_] for id_ in report.errors})
            buffer.delete(burst)
            _gaps(ports).set_queued_since(min(buffer.arrivals(), default=None))

            # While uploads go on, the alarm stays raised and sends no new wake-up. So the run
            # continues until it finds the queue empty.
            if not (burst.message_ids and poller.may_continue()):
                break
    return report


def _send_to_each_distribution(
    ports: Ports, lease: Lease, deadline: float, pending: Mapping[str, Changes]
) -> tuple[list[Invalidation], dict[str, str]]:
    """Returns what was sent, and the errors. One distribution's failure stops no other."""
    sender, sent, errors = _sender(ports, lease, deadline), [], {}
    for id_, changes in pending.items():
        lease.renew()
        incident = state.distribution_incident(id_)
        try:
            if invalidation := sender.send(id_, changes):
                sent.append(invalidation)
                history.record(ports.store, ports.measure, invalidation, changes.since)
        except CallFailed as error:
            errors[id_] = masked_error(error)  # It may quote a path, which came from a message.
        except NotServed as error:
            errors[id_] = str(error)
            with suppress(CallFailed):
                ports.incidents.report(incident, Notice(error.title, str(error)))
        else:
            with suppress(CallFailed):
                ports.incidents.resolve(incident)
        if id_ in errors:
            log.error("The changes stay pending", extra={"cause": errors[id_]})
    return sent, errors


def _bucket_events(ports: Ports) -> BucketEvents:
    return BucketEvents(
        ports.bucket, ports.store, ports.clock, uses_eventbridge=not ports.own_function
    )


def _gaps(ports: Ports) -> Gaps:
    return Gaps(ports.store, ports.clock, ports.distribution_ids)


def _buffer(ports: Ports, lease: Lease, backlog: Backlog) -> Buffer:
    return Buffer(
        queue=ports.queue,
        clock=ports.clock,
        lease=lease,
        load_settings=partial(load, Settings, ports.parameters),
        backlog=backlog,
        etags=EtagCache(ports.store, ports.clock),
        unreadable=UnreadableMessages(ports.queue, ports.dead_letters, ports.clock, lease),
        on_failed_release=_gaps(ports).note_unreleased_messages,
    )


def _sender(ports: Ports, lease: Lease, deadline: float) -> Sender:
    return Sender(
        cdn=ports.cdn,
        clock=ports.clock,
        lease=lease,
        lister=BucketLister(ports.bucket, ports.clock, lease, deadline),
        settings=load(Settings, ports.parameters),
        bucket_name=ports.bucket.name,
        own_function=ports.own_function,
    )
