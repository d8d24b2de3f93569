"""Derives all that the inspector needs from a letter's content, and never raises.

Anyone may have written a letter. If its content makes this code fail, the letter is archived as it
is, in a group of uninterpreted letters, so that it does not block the others.
"""

import logging
from collections.abc import Iterable

from attrs import frozen

from sluice.inspector import causes, envelopes, grouping, identity
from sluice.inspector.envelopes import Envelope
from sluice.inspector.rules import AnyRule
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


def interpret(message: Message, queue: str, rules: Iterable[AnyRule] = ()) -> Letter:
    """`queue` is the ARN of the dead-letter queue. The rules can change only the cause."""
    try:
        envelope = causes.completed(envelopes.read(message, queue), queue, rules)
        return _letter(message, envelope, grouping.signature_of(message, envelope, queue))
    except Exception as error:
        return uninterpreted(message, queue, error)


def uninterpreted(message: Message, queue: str, error: Exception) -> Letter:
    # Only the error's type is logged, because its text could quote the letter.
    log.warning("Could not interpret the message %s: %s", message.id, type(error).__name__)
    cause = "Sluice could not interpret these letters"
    envelope = Envelope(UNINTERPRETED, queue, message.body, message.attributes, cause)
    return _letter(message, envelope, Signature(queue, UNINTERPRETED, queue, ""))


def _letter(message: Message, envelope: Envelope, signature: Signature) -> Letter:
    return Letter(
        message,
        envelope,
        signature,
        identity.letter_id(message, envelope, signature.queue),
        identity.fingerprint(envelope, signature.queue),
        identity.order(message, envelope),
    )
