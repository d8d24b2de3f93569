"""Notices what no message will report: changes that wait too long, and changes that were missed.

When changes may have been missed, nothing says which, so the whole site is invalidated once.
"""

import logging
import math

from attrs import evolve, frozen

from sluice.invalidator import warm_up
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.changes import everything
from sluice.invalidator.identical import Ledger
from sluice.invalidator.ports import Ports
from sluice.lease import Lease
from sluice.notices import Notice
from sluice.ports import CallFailed, Depth
from sluice.records import Record, stored

MAY_EXPIRE_AFTER = 12 * 86400  # The queue keeps 14 days.
MAX_VISIBILITY_TIMEOUT = 15 * 60 + 5  # A run hides messages until just after its own end.

_CATCH_UP = (
    "Ten minutes after it finds the events on again, Sluice invalidates the whole site to make up "
    "for what it missed."
)

log = logging.getLogger(__name__)


@stored("invalidator-health")
@frozen
class Watch:
    queued_since: float | None = None
    """SQS's own age metric skips messages that were received three times."""
    hidden_until: float = 0.0
    bucket_is_silent: bool = False


def note_queue(ports: Ports, depth: Depth) -> float | None:
    """Returns since when messages have been waiting."""
    now, record = ports.clock.time(), _record(ports)
    since = record.get().queued_since
    if since is not None and now - since >= MAY_EXPIRE_AFTER:
        _owe_everything(ports, "Changes have waited so long that some may expire")
        set_queued_since(ports, now)
        return now
    if (since is not None) != bool(depth.visible or depth.in_flight):
        since = now if since is None else None
        set_queued_since(ports, since)
    return since


def set_queued_since(ports: Ports, since: float | None) -> None:
    _record(ports).update(lambda watch: evolve(watch, queued_since=since))


def note_start(ports: Ports, lease: Lease, *, flushing: bool) -> None:
    """A flush cannot wait for what a killed run still hides, or for a silent bucket."""
    if lease.was_abandoned:
        note_hidden(ports)
    if (due := catch_up_at(ports)) <= ports.clock.time():
        _owe_everything(ports, "The bucket sent no events for a while")
        warm_up.finish(ports, due)
    if not flushing:
        return
    if _is_silent(ports):
        _owe_everything(ports, "The bucket sends no events")
    elif _record(ports).get().hidden_until > ports.clock.time():
        _owe_everything(ports, "An earlier run may still hide changes from this flush")
        _record(ports).update(lambda watch: evolve(watch, hidden_until=0.0))


def catch_up_at(ports: Ports) -> float:
    """When to cover a gap in the bucket's events. Infinity if there is none, or it still lasts."""
    due = warm_up.catch_up_at(ports)
    return math.inf if due == math.inf or _is_silent(ports) else due


def flush_warnings(ports: Ports) -> list[str]:
    due = catch_up_at(ports)
    return [warm_up.warning(due - ports.clock.time())] if due < math.inf else []


def note_hidden(ports: Ports) -> None:
    until = ports.clock.time() + MAX_VISIBILITY_TIMEOUT
    _record(ports).update(lambda watch: evolve(watch, hidden_until=until))


def check_bucket(ports: Ports) -> None:
    """The owner's own Terraform or CloudFormation may switch EventBridge off again."""
    record = _record(ports)
    try:
        warm_up.note_attachment(ports)
        if ports.own_function:
            return
        silent = not ports.bucket.sends_to_eventbridge()
        if record.get().bucket_is_silent and not silent:
            Ledger(ports.store, ports.clock).lose_track()
            warm_up.restart(ports)
        record.update(lambda old: evolve(old, bucket_is_silent=silent))
        if silent:
            ports.incidents.report("bucket-events", _silent_bucket(ports.bucket.name))
        else:
            ports.incidents.resolve("bucket-events", _CATCH_UP)
    except CallFailed:
        log.exception("Could not check that the bucket sends events")


def _is_silent(ports: Ports) -> bool:
    return not ports.own_function and _record(ports).get().bucket_is_silent


def _silent_bucket(name: str) -> Notice:
    return Notice(
        f"{name} no longer sends events, so deploys are not invalidated",
        "Something has switched the bucket's EventBridge notifications off, most likely the code "
        "that manages it. Add the line for your tool, and apply it:\n\n"
        "  Terraform (aws_s3_bucket_notification):  eventbridge = true\n"
        "  CloudFormation (NotificationConfiguration):  "
        "EventBridgeConfiguration: {EventBridgeEnabled: true}\n"
        "  CDK (s3.Bucket):  eventBridgeEnabled: true\n\n"
        f"{_CATCH_UP}",
    )


def _owe_everything(ports: Ports, reason: str) -> None:
    log.warning("The whole site will be invalidated", extra={"cause": reason})
    Ledger(ports.store, ports.clock).lose_track()
    Backlog(ports).add(everything(ports.clock.time()))


def _record(ports: Ports) -> Record[Watch]:
    return Record(ports.store, "watch", Watch)
