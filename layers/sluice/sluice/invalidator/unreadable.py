"""Finds the messages that are not S3 events, and sends them to the dead-letter queue.

Whatever goes wrong with one message, the others must still be processed. So every exception is
caught here, and the time that a run spends on such messages is limited.
"""

import logging
import re

from attrs import define

from sluice.lease import Lease
from sluice.letters import Cause, DeadLetters
from sluice.masking import masked_error
from sluice.ports import Clock, Message, Queue
from sluice.uploads import ObjectEvent, Unreadable, read_events

MAX_SECONDS = 30.0  # In one run. The remaining unreadable messages wait for the next run.

_BUCKET_NAME = re.compile(r"[A-Za-z0-9._-]{1,255}")

log = logging.getLogger(__name__)


def events_or_cause(message: Message) -> list[ObjectEvent] | Cause:
    try:
        events = read_events(message.body)
        # The name becomes part of a key in the table, where a bad one would fail the whole burst.
        if not all(_BUCKET_NAME.fullmatch(event.bucket) for event in events):
            raise Unreadable("The body is not an S3 event: no bucket can have that name")
    except Exception as error:
        return Cause("unreadable", masked_error(error))
    return events


@define
class UnreadableMessages:
    _queue: Queue
    _dead_letters: DeadLetters
    _clock: Clock
    _lease: Lease
    _seconds_spent: float = 0.0

    def dead_letter(self, message: Message, cause: Cause) -> bool:
        """Returns whether the letter was sent. Only then may the message be deleted."""
        if self._seconds_spent >= MAX_SECONDS:
            return False
        self._lease.renew()
        now = self._clock.time()
        try:
            self._dead_letters.send(message, self._queue, cause, now)
        except Exception as error:
            extra = {"message_id": message.id, "cause": masked_error(error)}
            log.error("Could not dead-letter an unreadable message. It stays queued", extra=extra)
            return False
        finally:
            self._seconds_spent += self._clock.time() - now
        extra = {"message_id": message.id, "cause": cause.detail}
        log.warning("Dead-lettered an unreadable message", extra=extra)
        return True
