"""What the scaler last decided, for `sluice status`. It changes nothing."""

from attrs import frozen

from sluice.ports import Store
from sluice.records import Record
from sluice.scaler.sizing import Hold


@frozen
class Status:
    workers: int | None
    """It is None until the scaler has sized the group."""
    empty_since: float | None


def read(store: Store) -> Status:
    hold, version = Record(store, "hold", Hold).load()
    return Status(hold.size if version else None, hold.empty_since)
