"""Identifies a letter. The results are stored in keys, so they must not change between releases."""

import hashlib
import json
import re

from sluice.inspector.envelopes import Envelope
from sluice.inspector.nesting import shallow_json
from sluice.ports import Message


def letter_id(message: Message, envelope: Envelope, queue: str) -> str:
    """Identifies one failure of one message.

    A kill can make Sluice dead-letter one failure twice, and both letters get the same id. If the
    message is retried and fails again, it has another `sent_at`, and so another id.
    """
    if label := envelope.label:
        return _hash([label.source_queue_url, label.message_id, label.sent_at])
    return _hash([queue, message.id, message.sent_at])


def order(message: Message, envelope: Envelope) -> str:
    """A key that sorts letters in the order in which their messages were sent."""
    origin = envelope.label or message
    # Anyone can write a label, so its sequence number is checked before it goes into a key.
    sequence = origin.sequence if re.fullmatch(r"[0-9]{1,40}", origin.sequence or "") else ""
    return f"{round(origin.sent_at * 1000):015}{sequence:0>40}"


def fingerprint(envelope: Envelope, queue: str) -> str:
    """Identifies a message across its retries, although each retry gives it a new message id."""
    if envelope.label:
        return _hash([envelope.label.message_id])
    if envelope.message_id:
        return _hash([queue, envelope.message_id])
    payload = envelope.payload or ""
    # Lambda serialises a payload again, with its own spacing and order of fields.
    document = shallow_json(payload) if envelope.is_from_lambda else None
    return _hash([queue, payload if document is None else document])


def _hash(facts: list[object]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]
