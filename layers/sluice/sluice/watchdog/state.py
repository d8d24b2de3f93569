"""What the watchdog stores: one record for each queue, and the keys of its incidents."""

from typing import Annotated, Literal

from attrs import Factory, frozen

from sluice import arns
from sluice.ports import Store
from sluice.records import Record, stored, stored_as
from sluice.watchdog.history import History

Kind = Literal["dead", "stuck", "growing"]
UPLOADS_INCIDENT = "uploads"


@frozen
class Problem:
    kind: Kind
    since: float
    initial_backlog: Annotated[int, stored_as("first")]
    found_at: float
    peak_backlog: Annotated[int, stored_as("peak")]


@stored("watched-queue")
@frozen
class QueueState:
    history: History = Factory(History)
    problem: Annotated[Problem | None, stored_as("trouble")] = None
    unreadable_since: Annotated[float | None, stored_as("blind_since")] = None
    is_held_back: bool = False
    emptied_at: float = 0.0
    """While the queue is empty, this is when it was first found so. It is 0 if it always was."""


def queue_record(store: Store, queue_arn: str) -> Record[QueueState]:
    return Record(store, f"queue#{queue_arn}", QueueState)


def incident_key(queue_arn: str, topic: Literal["health", "unreadable"]) -> str:
    account = queue_arn.split(":")[4]
    return f"queue/{account}/{arns.name_of(queue_arn)}.{topic}"
