from collections.abc import Callable

from attrs import frozen

from sluice.letters import DeadLetters
from sluice.ports import Claims, Clock, Message, Queue


@frozen
class Ports:
    clock: Clock
    jitter: Callable[[], float]
    queue: Queue
    poll: Callable[[int, int, int], list[Message]]
    """Receives once, given the seconds to wait, the visibility timeout and the batch size."""
    visibility: int
    dead_letters: DeadLetters | None
    claims: Claims | None
