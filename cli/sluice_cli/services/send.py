"""Queues a job for each line. Every line is checked first, so a bad one leaves nothing sent.

If the processor sends batches, the lines of each message group are queued in bundles. The file is
sent in steps, and no bundle spans two steps. So all that precedes a failed step has been sent.
"""

import json
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import IO

import jmespath
from attrs import frozen
from jmespath.exceptions import JMESPathTypeError

from sluice.masking import masked_text
from sluice.ports import Outgoing, SluiceError, is_fifo
from sluice.processor.batches import bundles
from sluice.processor.files import rows
from sluice.sqs_limits import fits, is_group_id
from sluice.uploads import claims_to_be_event
from sluice_cli.services import settings
from sluice_cli.services.progress import Advanced, Note, OnProgress, ignore
from sluice_cli.services.stack import Stack

CHUNK = 1024 * 1024
DEFAULT_GROUP = "jobs"
TABLES = ("csv", "tsv", "xlsx", "xlsm")
BUNDLES_IN_A_GROUPED_STEP = 100  # So that this many interleaved groups still fill their bundles.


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
    """Returns the number of jobs sent. `name` picks the format, and is shown in errors."""
    queue = stack.queue(stack.output("JobQueueUrl"))

    suffix = rows.suffix_of(name)
    layout = settings.layout(stack) if suffix in TABLES else rows.Layout()

    def read(copy: IO[bytes]) -> Iterator[rows.Row]:
        copy.seek(0)
        chunks = iter(partial(copy.read, CHUNK), b"")
        if suffix in (*TABLES, "json"):
            found = rows.read_rows(chunks, name, layout)
        else:  # A line from a pipe is one job, even if it is a list.
            found = rows.read_rows(chunks, "input.jsonl", layout, keeps_lists=True)
        return (row for row in found if row.number >= from_line)

    def group_of(row: rows.Row) -> str | None:
        try:
            _check(row)
            return grouping.of(row.text) or (DEFAULT_GROUP if is_fifo(queue) else None)
        except ValueError as error:
            raise SluiceError(f"{name}, line {row.number}: {error} Nothing was sent.") from None

    with tempfile.TemporaryFile() as copy:
        try:
            copy_input(source, copy)
            total = sum(1 for _ in map(group_of, read(copy)))
        except rows.BadFile as error:
            raise SluiceError(f"{name}: {error} Nothing was sent.") from None
        sent, size = 0, _bundle_size(stack, on_progress)
        is_interleaved = bool(grouping.expression) and size > 1
        step_size = size * BUNDLES_IN_A_GROUPED_STEP if is_interleaved else size
        origin = bundles.Origin(uuid.uuid4().hex)
        on_progress(Advanced("Sending", sent, total))
        for step in rows.in_steps(read(copy), step_size):
            try:
                found = _bundled(((group_of(row), row) for row in step), size)
                queue.send_many([_message(*each, origin, fifo=is_fifo(queue)) for each in found])
            except (KeyboardInterrupt, SluiceError):
                first, last = step[0].number, step[-1].number
                uncertain = f"Any of lines {first} to {last} may have been sent."
                on_progress(Note(f"{uncertain} To carry on, add: --from-line {first}"))
                raise
            sent += len(step)
            on_progress(Advanced("Sending", sent, total))
    return sent


def copy_input(source: IO[bytes], copy: IO[bytes]) -> None:
    """The input is read twice, and a pipe can be read only once."""
    while chunk := source.read(CHUNK):
        copy.write(chunk)
        if copy.tell() > rows.MAX_FILE_BYTES:
            raise rows.BadFile(f"It is larger than {rows.MAX_FILE_BYTES >> 20} MiB.")


def _check(row: rows.Row) -> None:
    if row.problem:
        raise ValueError(row.problem)
    if not fits(row.text, {}):
        raise ValueError(rows.REFUSED_BY_SQS)


def _bundle_size(stack: Stack, on_progress: OnProgress) -> int:
    try:
        return settings.batch_size(stack)
    except SluiceError as error:
        text = f"Each job is queued by itself, because `batch_size` is not known: {error}"
        on_progress(Note(text, is_warning=True))
        return 1


def _bundled(
    step: Iterable[tuple[str | None, rows.Row]], size: int
) -> Iterator[tuple[str | None, list[bundles.Line]]]:
    """Yields each group's bundles in order. An S3 event stands for an upload, so it goes alone."""
    if size == 1:
        yield from ((group, [bundles.Line(row.number, row.text)]) for group, row in step)
        return
    groups = defaultdict(list)
    for group, row in step:
        groups[group].append(bundles.Line(row.number, row.text))
    for group, lines in groups.items():
        for is_event, run in groupby(lines, lambda line: claims_to_be_event(json.loads(line.text))):
            yield from ((group, bundle) for bundle in bundles.pack(run, 1 if is_event else size))


def _message(
    group: str | None, bundle: list[bundles.Line], origin: bundles.Origin, *, fifo: bool
) -> Outgoing:
    deduplication_id = uuid.uuid4().hex if fifo else None
    if len(bundle) == 1:
        return Outgoing(bundle[0].text, {}, group, deduplication_id)
    return Outgoing(bundles.body_of(bundle), bundles.attributes_of(origin), group, deduplication_id)
