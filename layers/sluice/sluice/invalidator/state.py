"""Everything in the invalidator's table: each key, and the type of record that it holds.

The lease and the incidents are stored by `sluice.lease` and `sluice.incidents`, under the names
that are given here.
"""

from typing import Annotated

from attrs import Factory, frozen

from sluice.invalidator.changes import Changes
from sluice.ports import Store
from sluice.records import Record, stored, stored_as

LEASE = "invalidator"
BUCKET_EVENTS_INCIDENT = "bucket-events"


def distribution_incident(distribution_id: str) -> str:
    return f"distribution/{distribution_id}"


@stored("pending-changes")
@frozen
class PendingChanges:
    """Changes whose messages were deleted before every distribution had been invalidated."""

    by_distribution: Annotated[dict[str, Changes], stored_as("owed")] = Factory(dict)


def pending_changes(store: Store) -> Record[PendingChanges]:
    return Record(store, "backlog", PendingChanges)


@stored("invalidation")
@frozen
class Invalidation:
    """A request that CloudFront accepted. These fields also appear in `--json` output."""

    distribution: str = ""
    id: str = ""
    at: float = 0.0
    changes: int = 0
    path_count: int = 0
    paths: list[str] = Factory(list)


def latest_invalidation(store: Store, distribution_id: str) -> Record[Invalidation]:
    return Record(store, f"latest#{distribution_id}", Invalidation)


@stored("flush-request")
@frozen
class FlushRequest:
    """Asks the run that holds the lease to send its changes now."""

    expires_at: Annotated[float, stored_as("until")] = 0.0


def flush_request(store: Store) -> Record[FlushRequest]:
    return Record(store, "hurry", FlushRequest)


@stored("invalidator-health")
@frozen
class Health:
    """What a run needs to know in order to tell whether it may be missing changes."""

    queued_since: float | None = None
    """SQS's own age metric cannot be used, as it skips messages that were received three times."""
    in_flight_until: Annotated[float, stored_as("hidden_until")] = 0.0
    """Until then, messages that an earlier run did not release may still be in flight."""
    eventbridge_is_off: Annotated[bool, stored_as("bucket_is_silent")] = False


def health(store: Store) -> Record[Health]:
    return Record(store, "watch", Health)


@stored("bucket-attachment")
@frozen
class Attachment:
    """The bucket that the stack listens to."""

    bucket: str | None = None
    """This is empty for a bucket that the stack created, and None until the first run."""
    catch_up_at: float | None = None
    """When to invalidate the whole site, to cover the time that EventBridge took to start."""


def attachment(store: Store) -> Record[Attachment]:
    return Record(store, "attachment", Attachment)


@stored("seen-object")
@frozen
class LastSeen:
    """The latest event of one object, for `skip_identical`."""

    etag: str | None
    sequencer: int
    at: float
    was_change: bool


def last_seen_key(bucket: str, key: str) -> str:
    """These records are read and written in batches, so there is no `Record` for one."""
    return f"seen#{bucket}/{key}"


@stored("event-gap")
@frozen
class EventGap:
    """Up to this time, objects may have changed without their `LastSeen` being updated."""

    until: float = 0.0


def event_gap(store: Store) -> Record[EventGap]:
    return Record(store, "blind", EventGap)
