"""What the invalidator needs from the outside world."""

from collections.abc import Callable

from attrs import frozen

from sluice.incidents import Incidents
from sluice.letters import DeadLetters
from sluice.ports import Cdn, Clock, Measure, Parameters, Queue, SiteBucket, Store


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
