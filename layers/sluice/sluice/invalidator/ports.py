"""What the invalidator needs from the outside world."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from attrs import frozen

from sluice.incidents import Incidents
from sluice.letters import DeadLetters
from sluice.ports import Clock, Measure, Parameters, Queue, Store


class Cdn(Protocol):
    def configuration(self, distribution_id: str) -> Mapping[str, Any]: ...
    def caches_by_query(self, cache_policy_id: str) -> bool: ...
    def invalidate(self, distribution_id: str, paths: Sequence[str], reference: str) -> str:
        """Returns the invalidation's id. A repeated reference creates no second invalidation."""


class SiteBucket(Protocol):
    @property
    def name(self) -> str: ...
    def pages(self, prefix: str) -> Iterator[list[str]]: ...
    def sends_to_eventbridge(self) -> bool: ...


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    queue: Queue
    dead_letters: DeadLetters
    store: Store
    incidents: Incidents
    bucket: SiteBucket
    cdn: Cdn
    measure: Measure
    distribution_ids: tuple[str, ...]
    own_function: str
    """The CloudFront function of a site that the stack created. Empty for an existing site."""
    queue_created_at: Callable[[], float]
    """The stack creates the change queue just before it first attaches to a bucket."""
