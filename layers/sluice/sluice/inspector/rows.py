"""Names the file and row from which a letter's job was made."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from attrs import evolve, frozen

from sluice import records
from sluice.documents import as_json
from sluice.inspector import archive
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.state import Group
from sluice.letters import ROW
from sluice.ports import Archive, Message, SluiceError, Upload

ROWS_NAMED = 3


@frozen
class Origin:
    upload: Upload
    row: int


def read_origin(message: Message) -> Origin | None:
    """Anyone may have written the attribute."""
    fields = as_json(str(message.attributes[ROW].value)) if ROW in message.attributes else None
    if isinstance(fields, dict):
        with suppress(SluiceError):
            return records.from_fields(fields, Origin)
    return None


def origin_of(message: Message) -> tuple[str, int] | None:
    """The file's s3:// address and the row's number."""
    return (str(found.upload), found.row) if (found := read_origin(message)) else None


def with_rows(group: Group, messages: Iterable[Message]) -> Group:
    named = dict.fromkeys([*group.rows, *filter(None, map(origin_of, messages))])
    return evolve(group, rows=tuple(named)[:ROWS_NAMED])


def with_first_rows(group: Group, index: LetterIndex, bucket: Archive) -> Group:
    """Reads a collected group's first letters. If that fails, the group names no rows."""
    with suppress(SluiceError):
        if group.signature.envelope_type in ("sluice", "sqs"):  # Only these hold queued jobs.
            entries = islice(index.entries([group]), ROWS_NAMED)
            return with_rows(group, (archive.fetch(bucket, each.letter) for each in entries))
    return group
