"""Queues a job for each line. Every line is checked first, so a bad one leaves nothing sent."""

import json
import tempfile
import uuid
from collections.abc import Iterator
from functools import partial
from typing import IO

import jmespath
from attrs import frozen
from jmespath.exceptions import JMESPathTypeError

from sluice.masking import masked_text
from sluice.ports import Outgoing, SluiceError, is_fifo
from sluice.processor.files import rows
from sluice.sqs_limits import fits, is_group_id
from sluice_cli.services.progress import Advanced, Note, OnProgress, ignore
from sluice_cli.services.stack import Stack

CHUNK = 1024 * 1024
DEFAULT_GROUP = "jobs"


@frozen
class Grouping:
    """How a job gets its message group: one fixed name, or a JMESPath expression, or neither."""

    name: str | None = None
    expression: str = ""

    def of(self, text: str) -> str | None:
        found = self._search(text) if self.expression else self.name
        if found is None and not self.expression:
            return None
        if not (isinstance(found, str | int) and is_group_id(str(found))):
            raise ValueError(
                f"Its message group is {masked_text(repr(found), 100)}. "
                "SQS takes 1 to 128 ASCII characters, with no spaces."
            )
        return str(found)

    def _search(self, text: str) -> object:
        try:
            return jmespath.search(self.expression, json.loads(text))
        except JMESPathTypeError as error:  # Its message quotes the job, so it is masked.
            raise ValueError(masked_text(str(error), 300)) from None


def send_jobs(
    stack: Stack,
    source: IO[bytes],
    name: str,
    grouping: Grouping,
    from_line: int = 1,
    on_progress: OnProgress = ignore,
) -> int:
    """Returns the number of jobs sent. `name` stands for the source in error messages."""
    queue = stack.queue(stack.output("JobQueueUrl"))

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
        sent = 0
        on_progress(Advanced("Sending", sent, total))
        for batch in rows.in_steps(_rows(copy, from_line)):
            try:
                queue.send_many([message(row) for row in batch])
            except (KeyboardInterrupt, SluiceError):
                first, last = batch[0].number, batch[-1].number
                uncertain = f"Any of lines {first} to {last} may have been sent."
                on_progress(Note(f"{uncertain} To carry on, add: --from-line {first}"))
                raise
            sent += len(batch)
            on_progress(Advanced("Sending", sent, total))
    return sent


def _copy(source: IO[bytes], copy: IO[bytes]) -> None:
    """The input is read twice, and a pipe can be read only once."""
    while chunk := source.read(CHUNK):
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
