"""Writes letters as JSON Lines for `export`, and reads them back for `retry --from`."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from attrs import frozen

from sluice.inspector.outgoing import Edit
from sluice.inspector.rows import origin_of
from sluice.inspector.state import ORIGINAL_LABEL, Entry
from sluice.letters import LABEL, attributes_as_json, attributes_from_json
from sluice.ports import SluiceError
from sluice.processor.files import rows
from sluice.sqs_limits import MAX_BYTES, fits
from sluice_cli.services.dead_letters import search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import Advanced, OnProgress, ignore

PROGRESS_STEP = 20
CHUNK = 1024 * 1024
# A line may hold a letter twice, and JSON may spell each of its bytes with six characters.
MAX_LINE = 16 * MAX_BYTES


@frozen
class ExportedLetter:
    group: str
    key: str
    edit: Edit


def export_lines(
    service: DeadLetterService,
    group_id: str | None,
    on_progress: OnProgress = ignore,
    wanted: search.Filter = search.EVERYTHING,
) -> Iterator[str]:
    """Yields a line for each letter, in order. Nothing in them is masked.

    Without `group_id`, the letters of every group are merged, which keeps a FIFO group's order.
    """
    groups = search.groups_of(service, group_id, wanted, on_progress)
    total = len(wanted.keys) or sum(group.count for group in groups)

    def entries() -> Iterator[Entry]:
        for done, entry in enumerate(search.entries_of(service, groups, wanted.keys)):
            if not done % PROGRESS_STEP:
                on_progress(Advanced("Exporting", done, total))
            yield entry

    likely = search.likely(entries(), wanted)
    yield from map(_line, search.read(service, groups, likely, wanted, on_progress))
    on_progress(Advanced("Exporting", total, total))


def read(path: Path) -> Iterator[ExportedLetter]:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, CHUNK), b"")
        try:
            for row in rows.read_rows(chunks, "edits.jsonl", rows.Layout(), max_line=MAX_LINE):
                try:
                    yield _read_line(row)
                except ValueError as error:
                    raise SluiceError(f"{path}, line {row.number}: {error}") from None
        except rows.BadFile as error:
            raise SluiceError(f"{path}: {error}") from None


def fits_sqs(edit: Edit) -> bool:
    """Sluice's label does not count towards the size, as a retry drops it if there is no room.

    The sender's own attribute of that name does count, under its original name.
    """
    own = {name: each for name, each in edit.attributes.items() if name != LABEL}
    return fits(edit.body, {LABEL if name == ORIGINAL_LABEL else name: own[name] for name in own})


def _line(found: search.Found) -> str:
    message, envelope = found.letter.message, found.letter.envelope
    fields: dict[str, object] = {
        "id": found.entry.key,
        "group": found.group.id,
        "cause": envelope.cause,
        "body": envelope.payload,
        "attributes": attributes_as_json(envelope.attributes),
        "system": dict(message.system),
    }
    if envelope.trace:
        fields["trace"] = envelope.trace
    if origin := origin_of(message):
        fields["file"], fields["row"] = origin
    if (envelope.payload, envelope.attributes) != (message.body, message.attributes):
        fields["wrapped"] = {
            "body": message.body,
            "attributes": attributes_as_json(message.attributes),
        }
    return json.dumps(fields)


def _read_line(row: rows.Row) -> ExportedLetter:
    if row.problem:
        raise ValueError(row.problem)
    try:
        fields = json.loads(row.text)
        key, bodies = fields["id"], _encodings(fields["body"])
        attributes = attributes_from_json(fields.get("attributes", {}))
        group = Entry.group_in(key)
        fitting = [body for body in bodies if fits_sqs(Edit(body, attributes))]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise ValueError(
            "It needs `id`, `body` and `attributes` as `export` writes them."
        ) from None
    if not bodies:
        raise ValueError("Its body is null. Write one, or remove the line.")
    if not fitting:
        raise ValueError(rows.REFUSED_BY_SQS)
    return ExportedLetter(group, key, Edit(fitting[0], attributes))


def _encodings(body: object) -> list[str]:
    """The ways to send an edited body, with the preferred one first.

    After `jq fromjson`, a body is a JSON value and not a string. Its usual encoding has escapes and
    spaces that can make it too large for SQS, so a compact encoding is the second choice.
    """
    if body is None:
        return []
    if isinstance(body, str):
        return [body]
    return [json.dumps(body), json.dumps(body, ensure_ascii=False, separators=(",", ":"))]
