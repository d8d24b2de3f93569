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
    """Seconds to wait, seconds to hide for, and the most to take."""
    visibility: int
    dead_letters: DeadLetters | None
    claims: Claims | None
