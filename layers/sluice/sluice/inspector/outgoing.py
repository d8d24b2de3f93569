"""Builds the message that a retry sends, and checks that its target could accept it."""

import hashlib
from collections.abc import Mapping

from attrs import evolve, frozen

from sluice import arns
from sluice.inspector.envelopes import Envelope, is_utf8
from sluice.inspector.interpret import Letter
from sluice.inspector.state import ORIGINAL_LABEL
from sluice.letters import LABEL, ROW, TICKET, encode_first_id
from sluice.ports import Attribute, Message, Outgoing
from sluice.sqs_limits import fits, is_group_id

# For a letter that names no FIFO message group. The inbox's EventBridge rule uses the same one.
DEFAULT_MESSAGE_GROUP = "uploads"


@frozen
class Edit:
    """A person's correction of a letter, from `sluice dlq retry --from`."""

    body: str
    attributes: Mapping[str, Attribute]


def build(message: Message, envelope: Envelope, letter_id: str, target: str) -> Outgoing:
    body, attributes, label = envelope.payload or "", dict(envelope.attributes), envelope.label
    is_fifo = target.endswith(".fifo")
    group = envelope.group or (None if label else message.group)
    # A letter's id changes each time that it fails, so a FIFO queue accepts each retry. It stays
    # the same after a kill, so the queue drops a retry that is sent twice.
    unique = hashlib.sha256(f"{letter_id}{body}".encode(errors="replace")).hexdigest()[:32]
    deduplication_id = unique
    if label and (ORIGINAL_LABEL in attributes or not fits(body, attributes)):
        # There is no room for the label, so the job's first id has to travel in another field.
        attributes.pop(LABEL, None)
        if ORIGINAL_LABEL in attributes:
            attributes[LABEL] = attributes.pop(ORIGINAL_LABEL)
        deduplication_id = encode_first_id(label.message_id, unique)
        group = group if is_fifo else encode_first_id(label.message_id)
    if is_fifo:
        return Outgoing(body, attributes, group or DEFAULT_MESSAGE_GROUP, deduplication_id)
    return Outgoing(body, attributes, group)


def is_accepted(target: str, sending: Outgoing) -> bool:
    """Whether the message is within the limits of SQS or Lambda."""
    if arns.is_function(target):
        return is_utf8(sending.body)
    ids = filter(None, [sending.group, sending.deduplication_id])
    return fits(sending.body, sending.attributes) and all(map(is_group_id, ids))


def is_sendable(letter: Letter, target: str) -> bool:
    """An early check that never raises, so that any letter can be collected."""
    try:
        return is_accepted(target, build(letter.message, letter.envelope, letter.id, target))
    except Exception:  # The letter is checked again when it is retried.
        return True


def edited(envelope: Envelope, edit: Edit) -> Envelope:
    """An idempotency key may be used with only one body, so a changed body makes a new job.

    The label and the row attribute are what would give the job its old key. The ticket always
    stays, so that the upload's report counts a corrected row.
    """
    attributes = {name: each for name, each in edit.attributes.items() if name != LABEL}
    if edit.body == envelope.payload and LABEL in envelope.attributes:
        attributes[LABEL] = envelope.attributes[LABEL]
    elif envelope.label:
        attributes.pop(ROW, None)
    if TICKET in envelope.attributes:
        attributes[TICKET] = envelope.attributes[TICKET]
    return evolve(envelope, payload=edit.body, attributes=attributes)
