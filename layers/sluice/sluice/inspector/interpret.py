"""All that is derived from a letter's content, behind one guard.

Anyone may have written a letter. One that makes this code raise is kept as it is, in a group of
its own kind, so that it never holds up the others.
"""

import logging

from attrs import frozen

from sluice.inspector import envelopes, grouping, identity
from sluice.inspector.envelopes import Envelope
from sluice.inspector.state import Signature
from sluice.ports import Message

UNINTERPRETED = "uninterpreted"

log = logging.getLogger(__name__)


@frozen
class Letter:
    message: Message
    envelope: Envelope
    signature: Signature
    id: str
    fingerprint: str
    order: str


def interpret(message: Message, queue: str) -> Letter:
    """`queue` is the ARN of the dead-letter queue."""
    try:
        reading = envelopes.read(message, queue)
        return _letter(message, reading, grouping.signature_of(message, reading, queue))
    except Exception as error:
        return uninterpreted(message, queue, error)


def uninterpreted(message: Message, queue: str, error: Exception) -> Letter:
    # The error's own text could quote the letter.
    log.warning("Could not interpret the message %s: %s", message.id, type(error).__name__)
    cause = "Sluice could not interpret these letters"
    reading = Envelope(UNINTERPRETED, queue, message.body, message.attributes, cause)
    return _letter(message, reading, Signature(queue, UNINTERPRETED, queue, ""))


def _letter(message: Message, reading: Envelope, kind: Signature) -> Letter:
    return Letter(
        message,
        reading,
        kind,
        identity.letter_id(message, reading, kind.queue),
        identity.fingerprint(reading, kind.queue),
        identity.order(message, reading),
    )
