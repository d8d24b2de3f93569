"""`sluice send`: the whole input is checked first, so that a bad line leaves nothing half sent."""

import json
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO

import jmespath
from attrs import frozen
from jmespath.exceptions import JMESPathTypeError

from sluice.aws.calls import CONFIG
from sluice.aws.sqs import SqsQueue
from sluice.masking import masked_text
from sluice.ports import Outgoing, SluiceError, is_fifo
from sluice.processor.files import rows
from sluice.sqs_limits import fits, is_group_id
from sluice_cli.commands.terminal import counted, err, progress_bar, say
from sluice_cli.services.stack import Stack

CHUNK = 1024 * 1024
DEFAULT_GROUP = "jobs"


@frozen
class Grouping:
    name: str | None
    expression: str

    def of(self, text: str) -> str | None:
        found = self._search(text) if self.expression else self.name
        if found is None and not self.expression:
            return None
        if not (isinstance(found, str | int) and is_group_id(str(found))):
            raise ValueError(
                f"Its group is {masked_text(repr(found), 100)}. "
                "SQS takes 1 to 128 ASCII characters, with no spaces."
            )
        return str(found)

    def _search(self, text: str) -> object:
        try:
            return jmespath.search(self.expression, json.loads(text))
        except JMESPathTypeError as error:  # It quotes the job.
            raise ValueError(masked_text(str(error), 300)) from None


def run(stack: Stack, source: str, grouping: Grouping, from_line: int, *, as_json: bool) -> None:
    queue = SqsQueue(stack.session.client("sqs", config=CONFIG), stack.output("JobQueueUrl"))
    stack.announce()
    name = "Standard input" if source == "-" else source

    def message(row: rows.Row) -> Outgoing:
        try:
            return _message(row, grouping, fifo=is_fifo(queue))
        except ValueError as error:
            raise SluiceError(f"{name}, line {row.number}: {error} Nothing was sent.") from None

    with tempfile.TemporaryFile() as copy:
        try:
            _copy(source, copy)
            total = sum(1 for _ in map(message, _rows(copy, from_line)))
        except rows.BadFile as error:
            raise SluiceError(f"{name}: {error} Nothing was sent.") from None
        with progress_bar("Sending", total) as advance:
            for step in rows.in_steps(_rows(copy, from_line)):
                try:
                    queue.send_many([message(row) for row in step])
                except (KeyboardInterrupt, SluiceError):
                    first, last = step[0].number, step[-1].number
                    doubt = f"Any of lines {first} to {last} may have been sent."
                    say(f"{doubt} To carry on, add: --from-line {first}", to=err)
                    raise
                advance(len(step))
    print(json.dumps({"sent": total}) if as_json else f"Sent {counted(total, 'job')}.")


def _copy(source: str, copy: IO[bytes]) -> None:
    """A pipe can be read only once."""
    if source == "-" and sys.stdin.isatty():
        say("Type one JSON job on each line, and then Ctrl-D.", to=err)
    with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
        while chunk := file.read(CHUNK):
            copy.write(chunk)
            if copy.tell() > rows.MAX_FILE_BYTES:
                raise rows.BadFile(f"It is larger than {rows.MAX_FILE_BYTES >> 20} MiB.")


def _rows(copy: IO[bytes], from_line: int) -> Iterator[rows.Row]:
    copy.seek(0)
    chunks = iter(partial(copy.read, CHUNK), b"")
    found = rows.read_rows(chunks, "input.jsonl", encoding="utf-8", delimiter=None)
    return (row for row in found if row.number >= from_line)


def _message(row: rows.Row, grouping: Grouping, *, fifo: bool) -> Outgoing:
    if row.problem:
        raise ValueError(row.problem)
    if not fits(row.text, {}):
        raise ValueError(rows.REFUSED_BY_SQS)
    group = grouping.of(row.text)
    if fifo:
        return Outgoing(row.text, {}, group or DEFAULT_GROUP, uuid.uuid4().hex)
    return Outgoing(row.text, {}, group)
