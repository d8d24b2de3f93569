"""What the invalidator has stored, for `sluice status`. It changes nothing."""

from collections.abc import Iterable

from attrs import frozen

from sluice.invalidator.backlog import PendingChanges
from sluice.invalidator.send import Invalidation
from sluice.ports import Queue, Store
from sluice.records import Record


@frozen
class Status:
    pending: int
    """Changes that are queued or stored, and not yet invalidated."""
    latest: dict[str, Invalidation]
    """By distribution. One whose `id` is empty means that none has been sent."""


def read(store: Store, queue: Queue, distribution_ids: Iterable[str]) -> Status:
    stored = Record(store, "backlog", PendingChanges).get().owed.values()
    pending = queue.depth().total + max((max(each.count, 1) for each in stored), default=0)
    latest = {id_: Record(store, f"latest#{id_}", Invalidation).get() for id_ in distribution_ids}
    return Status(pending, latest)
