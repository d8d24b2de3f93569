"""What makes a letter the same letter, and the same job, when its message id changes."""

import hashlib
import json
import re
from collections import Counter

from attrs import evolve

from sluice.inspector.envelopes import Envelope
from sluice.inspector.nesting import shallow_json
from sluice.inspector.state import RetryCounts
from sluice.ports import Message

TWINS_COME_WITHIN = 600.0
_FROM_LAMBDA = {"lambda", "destination"}


def letter_id(message: Message, reading: Envelope, queue: str) -> str:
    """A kill can make Sluice send one failure twice. Its next pass has another `sent_at`."""
    if label := reading.label:
        return _digest([label.source_queue_url, label.message_id, label.sent_at])
    return _digest([queue, message.id, message.sent_at])


def order(message: Message, reading: Envelope) -> str:
    origin = reading.label or message
    # It becomes part of a key, and a label may hold anything.
    sequence = origin.sequence if re.fullmatch(r"[0-9]{1,40}", origin.sequence or "") else ""
    return f"{round(origin.sent_at * 1000):015}{sequence:0>40}"


def fingerprint(reading: Envelope, queue: str) -> str:
    """The same on the next pass. Nothing is added to a message to carry its count along."""
    if reading.label:
        return _digest([reading.label.message_id])
    payload = reading.payload or ""
    # Lambda writes a payload anew, with its own spacing and order.
    document = shallow_json(payload) if reading.type in _FROM_LAMBDA else None
    return _digest([queue, payload if document is None else document])


def with_pass(passes: RetryCounts, retries: int) -> RetryCounts:
    return evolve(passes, by_retries=dict(Counter(passes.by_retries) + Counter([retries])))


def take_pass(passes: RetryCounts, reading: Envelope, now: float) -> tuple[int, RetryCounts]:
    """The highest, so that a pass left by a retry that succeeded never adds a retry."""
    # One failure of a function can make two letters, and the second must not start from nothing.
    is_twin = reading.type in _FROM_LAMBDA and now - passes.taken_at < TWINS_COME_WITHIN
    retries = max(passes.by_retries, default=passes.last_taken if is_twin else 0)
    left = Counter(passes.by_retries) - Counter([retries])
    return retries, RetryCounts(dict(left), retries, now if passes.by_retries else passes.taken_at)


def _digest(facts: list[object]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]
