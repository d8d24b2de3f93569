from typing import Protocol

from attrs import frozen

from sluice.incidents import Incidents
from sluice.inspector.scope import Scope
from sluice.ports import Archive, Clock, Index, Parameters, Queue


class Targets(Protocol):
    def queue(self, arn: str, batch_size: int = 10) -> Queue:
        """One receive takes about `batch_size` messages at most."""

    def invoke(self, arn: str, payload: str) -> None:
        """Asynchronously, so that a failure becomes a letter again."""


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    index: Index
    archive: Archive
    targets: Targets
    incidents: Incidents
    scope: Scope
