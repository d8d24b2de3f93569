"""Reads a file as rows, in constant memory. It picks the reader for the file's format.

A row that cannot be read fails alone. A fault that could affect other rows fails the whole file.
"""

import codecs
import math
import re
from collections.abc import Iterable, Iterator

from sluice.processor.files import delimited, json_records, rejects, streams
from sluice.processor.files.model import MAX_FILE_BYTES as MAX_FILE_BYTES
from sluice.processor.files.model import MAX_LINE as MAX_LINE
from sluice.processor.files.model import BadFile as BadFile
from sluice.processor.files.model import Layout as Layout
from sluice.processor.files.model import Row as Row
from sluice.processor.files.model import WrongEncoding as WrongEncoding

MAX_ROWS = 1_000_000
STEP_ROWS = 500
STEP_CHARACTERS = 4_000_000

REFUSED_BY_SQS = "SQS refuses it, for its size (1 MiB) or for a character."
_NAMING = " If the header is in another row or lacks names, set `header_row` or `columns`."


def read_rows(
    chunks: Iterable[bytes],
    name: str,
    layout: Layout,
    *,
    max_line: int = MAX_LINE,
    keeps_lists: bool = False,
) -> Iterator[Row]:
    """With `keeps_lists`, a JSON array on one line is one record, even if it is the only line."""
    head, chunks = streams.peek(chunks)
    if head.startswith(streams.GZIP):
        head, chunks = streams.peek(streams.gunzipped(chunks))
    if head.startswith(streams.ZIP):
        from sluice.processor.files import workbooks  # Few stacks need it, and it loads slowly.

        return workbooks.read(chunks, layout)
    streams.refuse_other_formats(head)
    # Sluice writes a rejects file in UTF-8, whatever encoding the original had.
    top = " ".join(head.decode("latin-1").splitlines()[:1])
    is_utf8 = head.startswith(codecs.BOM_UTF8) or rejects.MARK.search(top)
    text = streams.Text(chunks, "utf-8" if is_utf8 else layout.encoding, max_line)
    number, line = first = text.next_filled()
    if not line:
        raise BadFile("It is empty.")
    suffix = suffix_of(name)
    is_lines = suffix in ("jsonl", "ndjson")
    looks_like_json = line.lstrip().startswith("{") or json_records.STARTS_RECORDS.match(line)
    if is_lines or suffix == "json" or (looks_like_json and suffix not in ("csv", "tsv")):
        return json_records.read(text, first, is_lines=is_lines, keeps_lists=keeps_lists)
    if json_records.STARTS_RECORDS.match(line) or re.match(r'\s*\{"[^"]*" ?:', line):
        raise BadFile(f"It looks like JSON, but its name ends in .{suffix}. Rename it.")
    return delimited.read((line for _, line in text.lines(first)), number, layout)


def suffix_of(name: str) -> str:
    return re.sub(r"\.gz(ip)?$", "", name.lower()).rpartition(".")[2]


def read_upload(chunks: Iterable[bytes], size: int, name: str, layout: Layout) -> Iterator[Row]:
    """It may raise BadFile as late as the last row, so no row may be sent before that."""
    if size > MAX_FILE_BYTES:
        raise BadFile(f"It is larger than {MAX_FILE_BYTES >> 20} MiB.")
    try:
        yield from checked(read_rows(chunks, name, layout))
    except WrongEncoding as error:
        # A rejects file is read as UTF-8 despite the setting, so changing that would not help.
        advice = ", or change the setting `encoding`" if error.encoding == layout.encoding else ""
        raise BadFile(f"{error} Save it as CSV UTF-8{advice}.") from None


def checked(rows: Iterable[Row]) -> Iterator[Row]:
    count, bad, first_bad = 0, 0, None
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise BadFile(f"It has more than {MAX_ROWS:,} rows.")
        if row.problem and not row.is_uncorrected:
            bad, first_bad = bad + 1, first_bad or row
        yield row
    if first_bad and bad > count - bad:
        is_about_names = first_bad.columns and re.search("cells, and|no name", first_bad.problem)
        cause = f"Row {first_bad.number}: {first_bad.problem}{_NAMING if is_about_names else ''}"
        raise BadFile(f"Most rows cannot be read. {cause}")


def in_steps(found: Iterator[Row], bundle_size: int = 1) -> Iterator[list[Row]]:
    """A step holds a whole number of bundles."""
    step: list[Row] = []
    size, most = 0, math.ceil(STEP_ROWS / bundle_size) * bundle_size
    for row in found:
        step.append(row)
        size += len(row.text)
        if len(step) == most or size >= STEP_CHARACTERS:
            yield step
            step, size = [], 0
    if step:
        yield step
