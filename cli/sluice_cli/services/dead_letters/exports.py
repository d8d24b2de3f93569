"""Letters as JSON Lines: what `export` writes, and `retry --from` reads."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

from attrs import frozen

from sluice.inspector.interpret import interpret
from sluice.inspector.outgoing import Edit
from sluice.inspector.state import ORIGINAL_LABEL, Entry, Group
from sluice.letters import LABEL, attributes_as_json, attributes_from_json
from sluice.ports import SluiceError
from sluice.processor.files import rows
from sluice.sqs_limits import MAX_BYTES, fits
from sluice_cli.commands.terminal import progress_bar
from sluice_cli.services.dead_letters.service import DeadLetterService

AT_ONCE = 16
CHUNK = 1024 * 1024
# A line may hold a letter twice, and JSON may spell each of its bytes with six characters.
MAX_LINE = 16 * MAX_BYTES


@frozen
class Edited:
    group: str
    key: str
    edit: Edit


def export(office: DeadLetterService, typed: str) -> None:
    group = office.group(typed)
    entries = office.catalogue.entries([group])
    with progress_bar("Exporting", group.count) as advance, ThreadPoolExecutor(AT_ONCE) as pool:
        while some := list(islice(entries, AT_ONCE)):
            for line in filter(None, pool.map(partial(_line, office, group), some)):
                print(line)
            advance(len(some))


def read(path: Path) -> Iterator[Edited]:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, CHUNK), b"")
        try:
            for row in rows.read_rows(
                chunks, "edits.jsonl", encoding="utf-8", delimiter=None, max_line=MAX_LINE
            ):
                try:
                    yield _edited(row)
                except ValueError as error:
                    raise SluiceError(f"{path}, line {row.number}: {error}") from None
        except rows.BadFile as error:
            raise SluiceError(f"{path}: {error}") from None


def _line(office: DeadLetterService, group: Group, entry: Entry) -> str | None:
    if not (message := office.letter(entry)):
        return None
    reading = interpret(message, group.signature.queue).envelope
    fields: dict[str, object] = {
        "id": entry.key,
        "cause": reading.cause,
        "body": reading.payload,
        "attributes": attributes_as_json(reading.attributes),
        "system": dict(message.system),
    }
    if (reading.payload, reading.attributes) != (message.body, message.attributes):
        fields["wrapped"] = {
            "body": message.body,
            "attributes": attributes_as_json(message.attributes),
        }
    return json.dumps(fields)


def _edited(row: rows.Row) -> Edited:
    if row.problem:
        raise ValueError(row.problem)
    try:
        fields = json.loads(row.text)
        key, bodies = fields["id"], _spellings(fields["body"])
        attributes = attributes_from_json(fields.get("attributes", {}))
        group = Entry.group_in(key)
        # A retry drops a label that has no room, and gives a displaced attribute its name back.
        needed = {
            LABEL if n == ORIGINAL_LABEL else n: a for n, a in attributes.items() if n != LABEL
        }
        fitting = [body for body in bodies if fits(body, needed)]
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise ValueError(
            "It needs `id`, `body` and `attributes` as `export` writes them."
        ) from None
    if not bodies:
        raise ValueError("Its body is null. Write one, or remove the line.")
    if not fitting:
        raise ValueError(rows.REFUSED_BY_SQS)
    return Edited(group, key, Edit(fitting[0], attributes))


def _spellings(body: object) -> list[str]:
    """`jq fromjson` leaves a body as JSON. Escapes and spaces could make that too large."""
    if body is None:
        return []
    if isinstance(body, str):
        return [body]
    return [json.dumps(body), json.dumps(body, ensure_ascii=False, separators=(",", ":"))]
