"""Requeues jobs that were received but not started, without using up one of their attempts.

SQS counts every receive towards `maxReceiveCount`, and the count cannot be lowered. So the job is
sent again as a new message, with an extra attribute that holds its id, age and attempts so far.
"""

import logging
import re
from collections.abc import Sequence

from attrs import define, evolve, frozen

from sluice import records
from sluice.masking import masked_error
from sluice.ports import Attribute, CallFailed, Message, Outgoing, Queue, SluiceError, is_fifo
from sluice.sqs_limits import fits

ORIGINAL = "sluice.put-back"
# These errors are about one message, so the next message may still be accepted.
_MESSAGE_ERRORS = ("InvalidParameterValue", "InvalidMessageContents", "BatchRequestTooLong")

log = logging.getLogger(__name__)


@records.stored("put-back")
@frozen
class Original:
    message_id: str
    sent_at: float
    attempts: int

    @property
    def is_valid(self) -> bool:
        """Any sender can set the attribute, so its content is not trusted."""
        has_id = bool(re.fullmatch(r"[!-~]{1,100}", self.message_id))
        return has_id and 0 <= self.sent_at < 1e11 and 0 <= self.attempts < 1e6


def restored(message: Message) -> Message:
    """Gives a requeued copy its original id, age and attempts. It keeps the copy's receipt."""
    attributes = dict(message.attributes)
    try:
        original = records.loads(str(attributes.pop(ORIGINAL).value), Original)
    except (KeyError, SluiceError):
        return message
    if not original.is_valid:
        return message
    return evolve(
        message,
        id=original.message_id,
        sent_at=original.sent_at,
        attributes=attributes,
        receives=original.attempts + message.receives,
    )


def copy_of(message: Message) -> Outgoing | None:
    """Returns the copy to send, or None if the message has no room for the extra attribute."""
    original = Original(message.id, message.sent_at, message.receives - 1)
    attributes = {**message.attributes, ORIGINAL: Attribute("String", records.dumps(original))}
    if ORIGINAL in message.attributes or not fits(message.body, attributes):
        return None
    return Outgoing(message.body, attributes, message.group)


@define
class Requeuer:
    _queue: Queue
    _is_denied: bool = False

    @property
    def is_possible(self) -> bool:
        """A FIFO job is never requeued, because its copy would lose its place in the group."""
        return not (self._is_denied or is_fifo(self._queue))

    def send_copies(self, messages: Sequence[Message]) -> list[Message]:
        """Returns the messages that were copied. The caller must delete those."""
        if not self.is_possible:
            return []
        queued = []
        for message in messages:
            if not (copy := copy_of(message)):
                continue
            try:
                # Copies are sent one by one: a failed `send_many` does not say which were queued.
                self._queue.send_many([copy])
                queued.append(message)
            except CallFailed as error:
                log.warning("Could not requeue a job. %s", masked_error(error))
                if "Denied" in error.code:
                    self._is_denied = True
                    log.warning(
                        "The worker may not send to its queue, so it now takes one job at a time."
                    )
                if not error.code.endswith(_MESSAGE_ERRORS):
                    break  # The rest would fail too, and the heartbeat waits for these calls.
        return queued
