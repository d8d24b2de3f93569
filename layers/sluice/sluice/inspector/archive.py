"""Stores each collected letter whole in the archive bucket (docs/dead-letters.md)."""

import json
import re

from attrs import evolve

from sluice import records
from sluice.inspector.state import ORIGINAL_LABEL, ArchivedLetter, archive_key
from sluice.letters import (
    LABEL,
    OVERFLOW_PREFIX,
    as_attribute,
    attributes_as_json,
    attributes_from_json,
    label_of,
)
from sluice.ports import Archive, Message, SluiceError


class NotInArchive(SluiceError):
    """The letter's object is missing: a discard was interrupted, or someone deleted it."""


def serialise(message: Message, queue: str, now: float) -> str:
    attributes, system = attributes_as_json(message.attributes), dict(message.system)
    return records.dumps(
        ArchivedLetter(queue, message.id, message.sent_at, now, message.body, attributes, system)
    )


def fetch(bucket: Archive, letter_id: str) -> Message:
    if (text := bucket.get(key := archive_key(letter_id))) is None:
        raise NotInArchive(f"The archived letter s3://{bucket.name}/{key} has been deleted.")
    found = records.loads(text, ArchivedLetter)
    return Message(
        found.message_id,
        "",
        found.body,
        found.sent_at,
        attributes_from_json(found.attributes),
        group=found.system.get("MessageGroupId"),
        sequence=found.system.get("SequenceNumber"),
        system=found.system,
    )


def overflow_key(bucket: Archive, message: Message) -> str | None:
    """The key of the object that holds the whole message, if SQS had no room for all of it."""
    label, start = label_of(message), f"s3://{bucket.name}/"
    address = (label and label.stored_at) or ""
    # S3 refuses a key that is too long, and that would look like a failure of the archive.
    found = re.fullmatch(rf"{re.escape(start)}({OVERFLOW_PREFIX}[ -~]{{1,1000}})", address)
    return found[1] if found else None


def with_overflow(bucket: Archive, message: Message) -> Message:
    """Restores the body and attributes from the message's overflow object, if it has one."""
    label, key = label_of(message), overflow_key(bucket, message)
    if not (label and key and (text := bucket.get(key))):
        return message
    stored = json.loads(text)
    attributes = attributes_from_json(stored["attributes"])
    if LABEL in attributes and not label_of(evolve(message, attributes=attributes)):
        attributes[ORIGINAL_LABEL] = attributes[LABEL]
    attributes |= as_attribute(evolve(label, stored_at=None))
    return evolve(message, body=stored["body"], attributes=attributes)
