"""Pending changes that are kept in the table, because their messages have been deleted.

Saving is a compare-and-swap on what was loaded, and a conflict is not retried. So a run that has
lost its lease cannot erase what another run has stored.
"""

from collections.abc import Callable, Mapping, Sequence

from sluice.invalidator import state
from sluice.invalidator.changes import Changes, json_size, memory_size
from sluice.ports import Store

MAX_STORED_BYTES = 200_000  # A DynamoDB item holds 400 KB.
MAX_MEMORY_BYTES = 64_000_000  # The run that stored the changes can still plan from exact keys.


class Backlog:
    def __init__(self, store: Store, distribution_ids: Sequence[str]) -> None:
        self._ids, self._record = distribution_ids, state.pending_changes(store)
        saved, self._version = self._record.load()
        stored = saved.by_distribution
        self.pending = {id_: stored[id_] for id_ in self._ids if id_ in stored}

    def plus(self, changes: Changes) -> dict[str, Changes]:
        """What each distribution needs: these changes and its own pending ones. Saves nothing."""
        merged = {id_: changes.plus(self.pending.get(id_)) for id_ in self._ids}
        return {id_: each for id_, each in merged.items() if each}

    def add(self, changes: Changes) -> None:
        self.replace(self.plus(changes))

    def replace(self, pending: Mapping[str, Changes]) -> None:
        if pending == self.pending:
            return
        saved = state.PendingChanges(_widened_to_fit(pending, MAX_STORED_BYTES, json_size))
        self._version = self._record.swap(saved, self._version)
        self.pending = _widened_to_fit(pending, MAX_MEMORY_BYTES, memory_size)


def _widened_to_fit(
    pending: Mapping[str, Changes], size: int, size_of: Callable[[str], int]
) -> dict[str, Changes]:
    """Each distribution gets an equal share of the size."""
    return {
        id_: each.widened_to_fit(size // len(pending), size_of) for id_, each in pending.items()
    }
