"""The order in which a batch is worked."""

import math
from collections.abc import Callable, Iterable, Mapping

from sluice.jobs.outcomes import MAX_VISIBILITY_TIMEOUT
from sluice.ports import Message

Handle = Callable[[Message], float | None]
"""Returns when the message should come back, or None if it may be deleted."""


def work_through(messages: Iterable[Message], handle: Handle, *, is_fifo: bool) -> dict[str, float]:
    """Returns when each unfinished message is due, by its id.

    On a FIFO queue, the later messages of an unfinished message's group are not started.
    """
    due: dict[str, float] = {}
    stopped: dict[str | None, float] = {}
    for message in messages:
        at = stopped[message.group] if message.group in stopped else handle(message)
        if at is not None:
            due[message.id] = at
            if is_fifo:
                stopped[message.group] = at
    return due


def visibility_timeouts(
    messages: Iterable[Message], due: Mapping[str, float], now: float
) -> dict[str, int]:
    return {
        message.receipt: math.ceil(min(max(due[message.id] - now, 1), MAX_VISIBILITY_TIMEOUT))
        for message in messages
        if message.id in due
    }
