"""A collected letter in the bucket, whole (docs/dead-letters.md)."""

import json
import re

from attrs import evolve, frozen

from sluice import records
from sluice.letters import (
    LABEL,
    OVERFLOW,
    as_attribute,
    attributes_as_json,
    attributes_from_json,
    label_of,
)
from sluice.ports import Archive, Message, SluiceError

DISPLACED = f"{LABEL}.original"


class Gone(SluiceError):
    """A discard was interrupted, or someone deleted the object."""


@records.stored("archived-letter")
@frozen
class Archived:
    queue: str
    message_id: str
    sent_at: float
    collected_at: float
    body: str
    attributes: dict[str, dict[str, str]]
    system: dict[str, str]


def key_of(letter_id: str) -> str:
    return f"letters/{letter_id}.json"


def text_of(message: Message, queue: str, now: float) -> str:
    attributes, system = attributes_as_json(message.attributes), dict(message.system)
    return records.dumps(
        Archived(queue, message.id, message.sent_at, now, message.body, attributes, system)
    )


def fetch(vault: Archive, letter_id: str) -> Message:
    if (text := vault.get(key_of(letter_id))) is None:
        raise Gone(f"s3://{vault.name}/{key_of(letter_id)} has been deleted.")
    found = records.loads(text, Archived)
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
        attributes[DISPLACED] = attributes[LABEL]
    attributes |= as_attribute(evolve(label, stored_at=None))
    return evolve(message, body=stored["body"], attributes=attributes)
