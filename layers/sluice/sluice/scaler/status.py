"""What the scaler last decided, for `sluice status`. It changes nothing."""

from attrs import frozen

from sluice.ports import Store
from sluice.scaler.state import group_record


@frozen
class Status:
    workers: int | None
    """It is None until the scaler has sized the group."""
    empty_since: float | None


def read(store: Store) -> Status:
    state, version = group_record(store).load()
    return Status(state.workers if version else None, state.empty_since)
