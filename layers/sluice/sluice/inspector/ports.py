from typing import Protocol

from attrs import frozen

from sluice.incidents import Incidents
from sluice.inspector.scope import Scope
from sluice.ports import Archive, Clock, Index, Parameters, Queue


class Targets(Protocol):
    """Queues and functions, by ARN."""

    def queue(self, arn: str, batch_size: int = 10) -> Queue:
        """One receive from this queue returns up to about `batch_size` messages."""

    def invoke(self, arn: str, payload: str) -> None:
        """Invokes a function asynchronously, so that a failure becomes a dead letter again."""


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    index: Index
    archive: Archive
    targets: Targets
    incidents: Incidents
    scope: Scope
