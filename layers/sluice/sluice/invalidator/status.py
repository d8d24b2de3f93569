"""What the invalidator has stored, for `sluice status` and `sluice history`. It changes nothing."""

from collections.abc import Collection, Iterator, Sequence

from attrs import frozen

from sluice import records
from sluice.invalidator import state
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.changes import Changes
from sluice.invalidator.state import HistoryEntry, Invalidation
from sluice.ports import Index, Queue, Store


@frozen
class Status:
    pending: int
    """Changes that are queued or stored, and not yet invalidated."""
    latest: dict[str, Invalidation]
    """By distribution. One whose `id` is empty means that none has been sent."""
    queued: int
    """Those of the pending changes that have not yet been routed to their distributions."""
    stored: dict[str, Changes]
    """The others, by distribution."""


def read(
    store: Store, queue: Queue, distribution_ids: Sequence[str], buckets: Collection[str]
) -> Status:
    stored, queued = Backlog(store, distribution_ids, buckets).pending, queue.depth().total
    pending = queued + max((max(each.count, 1) for each in stored.values()), default=0)
    latest = {id_: state.latest_invalidation(store, id_).get() for id_ in distribution_ids}
    return Status(pending, latest, queued, stored)


def history(index: Index, since: float) -> Iterator[HistoryEntry]:
    """The newest comes first."""
    for _, text in index.scan(state.HISTORY):
        entry = records.loads(text, HistoryEntry)
        if entry.invalidation.at < since:
            return
        yield entry
