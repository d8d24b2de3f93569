"""What the scaler stores: one record, a lease, and the keys of its incidents."""

from typing import Annotated

from attrs import frozen

from sluice.ports import Store
from sluice.records import Record, stored, stored_as

LEASE_NAME = "scaler"

MAXIMUM_INCIDENT = "scaler/maximum"
MINIMUM_INCIDENT = "scaler/minimum"
UNDERUSED_INCIDENT = "scaler/trickle"


@stored("scaler-hold")
@frozen
class GroupState:
    highest_step: Annotated[int, stored_as("wanted")] = 0
    """The most workers that `steps` has asked for since the last scale-in, ignoring any limit."""
    workers: Annotated[int, stored_as("size")] = 0
    """The desired capacity that the group should have."""
    empty_since: float | None = None
    underused_since: Annotated[float | None, stored_as("trickle_since")] = None
    """Since this time, a few messages have kept the group from scaling in."""
    sampled_at: Annotated[float, stored_as("seen_at")] = 0.0


def group_record(store: Store) -> Record[GroupState]:
    return Record(store, "hold", GroupState)
