"""Reads a CSV or JSON Lines file as rows of JSON, in constant memory.

A row that cannot be read fails alone. A fault that could affect other rows fails the whole file.
"""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from sluice.processor.files.model import BadFile as BadFile
from sluice.processor.files.model import Layout as Layout
from sluice.processor.files.model import Row as Row
from sluice.processor.files.model import WrongEncoding as WrongEncoding
from sluice.processor.payload import parse
from sluice.processor.settings import DELIMITERS

MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_ROWS = 1_000_000
MAX_LINE = 4 * 1024 * 1024  # characters; a job holds a quarter of that
SAMPLE_LINES = 20
STEP_ROWS = 500
STEP_CHARACTERS = 4_000_000

REFUSED_BY_SQS = "SQS refuses it, for its size (1 MiB) or for a character."
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def read_rows(
    chunks: Iterable[bytes], name: str, layout: Layout, *, max_line: int = MAX_LINE
) -> Iterator[Row]:
    lines, delimiter = _lines(chunks, layout.encoding, max_line), layout.delimiter
    blank = 0
    for first in lines:
        if first.strip():
            break
        blank += 1
    else:
        raise BadFile("It is empty.")
    lines = chain([first], lines)
    suffix = name.lower().rpartition(".")[2]
    looks_like_json = first.lstrip().startswith("{") and suffix not in ("csv", "tsv")
    if suffix in ("json", "jsonl", "ndjson") or looks_like_json:
        return _json_rows(lines, blank + 1)
    return _table_rows(lines, blank + 1, delimiter)


def read_upload(chunks: Iterable[bytes], size: int, name: str, layout: Layout) -> Iterator[Row]:
    """It may raise BadFile as late as the last row, so no row may be sent before that."""
    if size > MAX_FILE_BYTES:
        raise BadFile(f"It is larger than {MAX_FILE_BYTES >> 20} MiB.")
    try:
        yield from checked(read_rows(chunks, name, layout))
    except WrongEncoding as error:
        raise BadFile(f"{error} Save it as CSV UTF-8, or change the setting `encoding`.") from None


def checked(rows: Iterable[Row]) -> Iterator[Row]:
    count, bad, first_bad = 0, 0, None
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise BadFile(f"It has more than {MAX_ROWS:,} rows.")
        if row.problem:
            bad, first_bad = bad + 1, first_bad or row
        yield row
    if first_bad and bad > count - bad:
        raise BadFile(f"Most rows cannot be read. Row {first_bad.number}: {first_bad.problem}")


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


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _lines(chunks: Iterable[bytes], encoding: str, max_line: int) -> Iterator[str]:
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    text = io.TextIOWrapper(io.BufferedReader(_Stream(chunks)), codec, "surrogateescape", "")
    try:
        for number, line in enumerate(iter(lambda: text.readline(max_line), ""), 1):
            if _NOT_TEXT.search(line):
                raise WrongEncoding(f"Line {number} is not {encoding} text.")
            if len(line) == max_line:
                raise BadFile(f"Line {number} has {max_line:,} characters or more.")
            yield line
    except UnicodeError:
        raise WrongEncoding(f"It is not {encoding} text.") from None


def _json_rows(lines: Iterator[str], start: int) -> Iterator[Row]:
    for number, line in enumerate(lines, start):
        if text := line.strip().removeprefix("\ufeff"):
            try:
                parse(text)
            except ValueError as error:
                yield Row(number, text, f"It is not one line of JSON: {error}.")
            else:
                yield Row(number, text)


def _table_rows(lines: Iterator[str], start: int, delimiter: str | None) -> Iterator[Row]:
    sample = list(islice(lines, SAMPLE_LINES))
    # Excel hides a first line such as sep=; so people do not know that their file has one.
    if hint := re.fullmatch(r'"?sep=([,;|\t:^~ ])"?[\r\n]*', sample[0], re.IGNORECASE):
        delimiter, sample = hint[1], sample[1:] or [""]
    delimiter = delimiter or _find_delimiter(sample)
    names: list[str] = []
    is_spaced = f"{delimiter} " in sample[0]
    for number, raw, cells in _records(chain(sample, lines), start, delimiter, is_spaced):
        if cells is None and names:
            yield Row(number, raw, "It has a stray quote.", tuple(filter(None, names)), [raw])
        elif cells is None:
            raise BadFile(f"The header, in row {number}, has a stray quote.")
        elif not any(cell.strip() for cell in cells):
            continue
        elif names:
            yield _row(number, raw, cells, names)
        else:
            names = _header(number, cells)


def _records(
    lines: Iterator[str], start: int, delimiter: str, is_spaced: bool
) -> Iterator[tuple[int, str, list[str] | None]]:
    """Yields each record's number, text and cells. The cells are None if its quoting is broken."""
    taken: list[str] = []
    size = 0

    def remembered() -> Iterator[str]:
        nonlocal size
        for line in lines:
            taken.append(line)
            if (size := size + len(line)) > MAX_LINE:
                raise csv.Error
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=is_spaced, strict=True)
    number = start
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
        except csv.Error:
            if len(taken) > 1:
                raise BadFile(f"A quote in row {number} is not closed as it should be.") from None
            cells = None
        yield number, "".join(taken).rstrip("\r\n"), cells
        number, size = number + 1, 0
        taken.clear()


def _header(number: int, cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise BadFile(f"The header, in row {number}, names {twice[0][:80]!r} twice.")
    return names


def _row(number: int, raw: str, cells: list[str], names: list[str]) -> Row:
    columns = tuple(filter(None, names))
    if not any(names[len(cells) :]):  # Columns at the end that have no name may be left off.
        cells = cells + [""] * (len(names) - len(cells))
    if len(cells) != len(names):
        problem = f"It has {len(cells)} cells, and the header has {len(names)}."
        return Row(number, raw, f"{problem} The first row must name the columns.", columns, cells)
    for column, (name, cell) in enumerate(zip(names, cells, strict=True), 1):
        if cell.strip() and not name:
            problem = f"Column {column} has a value and no name."
            return Row(
                number, raw, f"{problem} The first row must name the columns.", columns, cells
            )
    return Row(number, "", "", columns, [c for name, c in zip(names, cells, strict=True) if name])


def _find_delimiter(sample: list[str]) -> str:
    widths = {mark: _widths(sample, mark) for mark in DELIMITERS.values()}
    in_header = {mark: each for mark, each in widths.items() if each[0] > 1}
    if not in_header:
        if any(sum(width > 1 for width in each) * 2 > len(each) for each in widths.values()):
            raise BadFile(
                "The first row has one cell and most rows have more. Remove any title above the "
                "header. If there is only one column, name an unused mark in `delimiter`."
            )
        return ","
    agreement = {
        mark: (each.count(each[0]) * 2 > len(each), each[0]) for mark, each in in_header.items()
    }
    best = [mark for mark, score in agreement.items() if score == max(agreement.values())]
    if len(best) > 1:
        raise BadFile(f"Either {best[0]!r} or {best[1]!r} splits its columns. Set `delimiter`.")
    return best[0]


def _widths(sample: list[str], mark: str) -> list[int]:
    widths: list[int] = []
    with suppress(csv.Error):
        widths.extend(len(cells) for cells in csv.reader(sample, delimiter=mark) if cells)
    return widths or [1]
