"""Everything in the invalidator's two tables: each key, and the type of record that it holds.

The lease and the incidents are stored by `sluice.lease` and `sluice.incidents`, under the names
that are given here.
"""

from typing import Annotated, Literal

from attrs import Factory, frozen

from sluice.invalidator.changes import Changes
from sluice.ports import Store
from sluice.records import ONLY_IF_SET, Record, stored, stored_as

LEASE = "invalidator"
BUCKET_EVENTS_INCIDENT = "bucket-events"


def distribution_incident(distribution_id: str) -> str:
    return f"distribution/{distribution_id}"


def churn_incident(distribution_id: str) -> str:
    return f"churn/{distribution_id}"


@stored("pending-changes")
@frozen
class PendingChanges:
    """Changes whose messages were deleted before every distribution had been invalidated."""

    without_buckets: Annotated[dict[str, Changes], stored_as("owed")] = Factory(dict)
    """By distribution, for releases that know one bucket. `backlog.py` explains its use."""
    by_distribution: Annotated[dict[str, Changes], stored_as("with_buckets")] = Factory(dict)


def pending_changes(store: Store) -> Record[PendingChanges]:
    return Record(store, "backlog", PendingChanges)


@stored("invalidation")
@frozen
class Invalidation:
    """A request for one distribution. These fields also appear in `--json` output."""

    distribution: str = ""
    id: str = ""
    """CloudFront's id. It is empty if nothing was sent."""
    at: float = 0.0
    changes: int = 0
    path_count: int = 0
    paths: list[str] = Factory(list)
    reasons: dict[str, str] = Factory(dict)
    """Why each wildcard was needed, by its path."""


def latest_invalidation(store: Store, distribution_id: str) -> Record[Invalidation]:
    return Record(store, f"latest#{distribution_id}", Invalidation)


def latest_dry_run(store: Store, distribution_id: str) -> Record[Invalidation]:
    return Record(store, f"planned#{distribution_id}", Invalidation)


Trigger = Literal["wake-up", "alarm", "sweep", "flush"]


@stored("history-entry")
@frozen
class HistoryEntry:
    """One burst of one distribution, in the history table."""

    invalidation: Invalidation
    """It has no paths if every upload was skipped."""
    trigger: str
    is_dry_run: bool
    changes: Changes
    """These are widened to fit, so that any key can be looked up."""

    @property
    def delay(self) -> float:
        """The seconds from the last upload to the invalidation."""
        return max(self.invalidation.at - (self.changes.latest or self.changes.since), 0.0)


HISTORY = "history|"
_END_OF_TIME = 10**13  # In milliseconds.


def history_key(invalidation: Invalidation) -> str:
    """The newest comes first."""
    return (
        f"{HISTORY}{_END_OF_TIME - round(invalidation.at * 1000):013}.{invalidation.distribution}"
    )


@stored("wake-up")
@frozen
class WakeUp:
    asked_at: float = 0.0
    """When a run was last asked to look at the queue."""
    failed_at: float = 0.0
    """When a run last failed."""


def wake_up(store: Store) -> Record[WakeUp]:
    return Record(store, "wake-up", WakeUp)


@frozen
class Streak:
    """A run of invalidations that each had a change under one prefix."""

    requests: int
    since: float
    latest: float


@stored("churn")
@frozen
class Churn:
    streaks: dict[str, Streak] = Factory(dict)
    """By prefix."""


def churn(store: Store, distribution_id: str) -> Record[Churn]:
    return Record(store, f"churn#{distribution_id}", Churn)


@stored("flush-request")
@frozen
class FlushRequest:
    """Asks the run that holds the lease to send its changes now."""

    expires_at: Annotated[float, stored_as("until")] = 0.0
    """For a flush of every distribution."""
    by_distribution: dict[str, float] = Factory(dict)
    """When the request expires, for a flush of only some."""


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
    """Only releases that know one bucket write this."""
    covered: frozenset[str] = frozenset()
    """The distributions that a flush has since invalidated whole, because of those messages."""


def health(store: Store) -> Record[Health]:
    return Record(store, "watch", Health)


@frozen
class BucketState:
    is_off: bool = False
    catch_up_at: float | None = None
    """When to invalidate the whole bucket, to cover the time that EventBridge took to start."""


@stored("bucket-attachment")
@frozen
class Attachment:
    """The existing buckets that the stack listens to."""

    bucket: str | None = None
    """The first of them, for releases that know one bucket. It is None until the first run."""
    catch_up_at: float | None = None
    """That of the first bucket, for those releases."""
    buckets: dict[str, BucketState] | None = None
    """This is None if one of those releases wrote the record."""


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
    """Whether its content counted as changed."""
    scopes: Annotated[frozenset[str] | None, ONLY_IF_SET] = None
    """For each distribution that it was routed to, a hash of the id and the settings."""
    new_scopes: Annotated[frozenset[str], ONLY_IF_SET] = frozenset()
    """Those that the event before it did not have."""
    headers: Annotated[str | None, ONLY_IF_SET] = None
    """A hash of its headers, if they were read."""
    write: Annotated[str | None, ONLY_IF_SET] = None
    """The time and version of the write that those headers belonged to."""
    had_same_headers: Annotated[bool, ONLY_IF_SET] = False


def last_seen_key(bucket: str, key: str) -> str:
    """These records are read and written in batches, so there is no `Record` for one."""
    return f"seen#{bucket}/{key}"


@stored("event-gap")
@frozen
class EventGap:
    """Up to this time, objects may have changed without their `LastSeen` being updated."""

    until: float = 0.0
    by_bucket: dict[str, float] = Factory(dict)
    """The same, for gaps in one bucket's events."""

    def of(self, bucket: str) -> float:
        return max(self.until, self.by_bucket.get(bucket, 0.0))


def event_gap(store: Store) -> Record[EventGap]:
    return Record(store, "blind", EventGap)
