"""Builds the message that a retry sends."""

import hashlib
from collections.abc import Mapping

from attrs import evolve, frozen

from sluice import arns
from sluice.inspector import envelopes
from sluice.inspector.interpret import Letter
from sluice.inspector.state import ORIGINAL_LABEL
from sluice.letters import LABEL, ROW, carrying
from sluice.ports import Attribute, Message, Outgoing
from sluice.sqs_limits import fits, is_group_id

DEFAULT_GROUP = "uploads"  # What the inbox's rule gives its events.


@frozen
class Edit:
    body: str
    attributes: Mapping[str, Attribute]


def is_sendable(letter: Letter, target: str) -> bool:
    """In doubt it is, and the send decides."""
    try:
        is_fifo = target.endswith(".fifo")
        return is_accepted(
            target, build(letter.message, letter.envelope, letter.id, is_fifo=is_fifo)
        )
    except Exception:  # Anyone may have written it, and it must be collected all the same.
        return True


def build(message: Message, reading: envelopes.Envelope, letter: str, *, is_fifo: bool) -> Outgoing:
    body, attributes, label = reading.payload or "", dict(reading.attributes), reading.label
    group = reading.group or (None if label else message.group)
    # New for each pass, or FIFO would drop a second retry. The same after a kill, so it drops that.
    unique = hashlib.sha256(f"{letter}{body}".encode(errors="replace")).hexdigest()[:32]
    repeat_id = unique
    if label and (ORIGINAL_LABEL in attributes or not fits(body, attributes)):
        attributes.pop(LABEL, None)
        if ORIGINAL_LABEL in attributes:
            attributes[LABEL] = attributes.pop(ORIGINAL_LABEL)
        repeat_id = carrying(label.message_id, unique)
        group = group if is_fifo else carrying(label.message_id)
    if is_fifo:
        return Outgoing(body, attributes, group or DEFAULT_GROUP, repeat_id)
    return Outgoing(body, attributes, group)


def is_accepted(target: str, sending: Outgoing) -> bool:
    if arns.is_function(target):
        return envelopes.is_utf8(sending.body)
    ids = filter(None, [sending.group, sending.deduplication_id])
    return fits(sending.body, sending.attributes) and all(map(is_group_id, ids))


def edited(reading: envelopes.Envelope, edit: Edit) -> envelopes.Envelope:
    attributes = {name: each for name, each in edit.attributes.items() if name != LABEL}
    if edit.body == reading.payload and LABEL in reading.attributes:
        attributes[LABEL] = reading.attributes[LABEL]
    elif reading.label:
        # An idempotency key may come with only one body, so another body is another job.
        attributes.pop(ROW, None)
    return evolve(reading, payload=edit.body, attributes=attributes)
