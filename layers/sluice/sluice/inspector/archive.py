"""A collected letter in the bucket, whole (docs/dead-letters.md)."""

import json
import re

from attrs import evolve

from sluice import records
from sluice.inspector.state import ORIGINAL_LABEL, ArchivedLetter, archive_key
from sluice.letters import (
    LABEL,
    OVERFLOW,
    as_attribute,
    attributes_as_json,
    attributes_from_json,
    label_of,
)
from sluice.ports import Archive, Message, SluiceError


class NotInArchive(SluiceError):
    """A discard was interrupted, or someone deleted the object."""


def text_of(message: Message, queue: str, now: float) -> str:
    attributes, system = attributes_as_json(message.attributes), dict(message.system)
    return records.dumps(
        ArchivedLetter(queue, message.id, message.sent_at, now, message.body, attributes, system)
    )


def fetch(vault: Archive, letter_id: str) -> Message:
    if (text := vault.get(archive_key(letter_id))) is None:
        raise NotInArchive(f"s3://{vault.name}/{archive_key(letter_id)} has been deleted.")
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


def overflow_key(vault: Archive, message: Message) -> str | None:
    """Where the rest of a letter is, if SQS had no room for all of it."""
    label, start = label_of(message), f"s3://{vault.name}/"
    address = (label and label.stored_at) or ""
    # S3 refuses a key that is too long, and that would look like a failure of the archive.
    found = re.fullmatch(rf"{re.escape(start)}({OVERFLOW}[ -~]{{1,1000}})", address)
    return found[1] if found else None


def made_whole(vault: Archive, message: Message) -> Message:
    label, key = label_of(message), overflow_key(vault, message)
    if not (label and key and (text := vault.get(key))):
        return message
    stored = json.loads(text)
    attributes = attributes_from_json(stored["attributes"])
    if LABEL in attributes and not label_of(evolve(message, attributes=attributes)):
        attributes[ORIGINAL_LABEL] = attributes[LABEL]
    attributes |= as_attribute(evolve(label, stored_at=None))
    return evolve(message, body=stored["body"], attributes=attributes)
