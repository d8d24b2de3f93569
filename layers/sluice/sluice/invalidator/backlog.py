"""Changes whose messages are gone, and which a distribution is still owed.

Saving is a compare-and-swap on what was loaded, so a run that has lost its lease cannot erase what
another one stored.
"""

from collections.abc import Callable, Mapping

from attrs import Factory, frozen

from sluice.invalidator.changes import Changes, json_size, memory_size
from sluice.invalidator.ports import Ports
from sluice.records import Record, stored

STORED_BYTES = 200_000  # An item holds 400 KB.
REMEMBERED_BYTES = 64_000_000  # While the run lives, it plans from the exact keys.


@stored("pending-changes")
@frozen
class PendingChanges:
    owed: dict[str, Changes] = Factory(dict)


class Backlog:
    def __init__(self, ports: Ports) -> None:
        self._ids = ports.distribution_ids
        self._record = Record(ports.store, "backlog", PendingChanges)
        saved, self._version = self._record.load()
        self.owed = {id_: saved.owed[id_] for id_ in self._ids if id_ in saved.owed}

    def plus(self, changes: Changes) -> dict[str, Changes]:
        merged = {id_: changes.plus(self.owed.get(id_)) for id_ in self._ids}
        return {id_: owed for id_, owed in merged.items() if owed}

    def add(self, changes: Changes) -> None:
        self.replace(self.plus(changes))

    def replace(self, owed: Mapping[str, Changes]) -> None:
        if owed == self.owed:
            return
        saved = PendingChanges(_sharing(owed, STORED_BYTES, json_size))
        self._version = self._record.swap(saved, self._version)
        self.owed = _sharing(owed, REMEMBERED_BYTES, memory_size)


def _sharing(
    owed: Mapping[str, Changes], size: int, size_of: Callable[[str], int]
) -> dict[str, Changes]:
    return {id_: changes.within(size // len(owed), size_of) for id_, changes in owed.items()}
