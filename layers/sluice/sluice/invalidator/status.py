"""What the invalidator has stored, for `sluice status`. It changes nothing."""

from collections.abc import Iterable

from attrs import frozen

from sluice.invalidator import state
from sluice.invalidator.state import Invalidation
from sluice.ports import Queue, Store


@frozen
class Status:
    pending: int
    """Changes that are queued or stored, and not yet invalidated."""
    latest: dict[str, Invalidation]
    """By distribution. One whose `id` is empty means that none has been sent."""


def read(store: Store, queue: Queue, distribution_ids: Iterable[str]) -> Status:
    stored = state.pending_changes(store).get().by_distribution.values()
    pending = queue.depth().total + max((max(each.count, 1) for each in stored), default=0)
    latest = {id_: state.latest_invalidation(store, id_).get() for id_ in distribution_ids}
    return Status(pending, latest)
