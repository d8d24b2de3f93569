"""Splits CSV text into records, with the delimiter that its first lines agree on."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from sluice.processor.files import rejects, tables
from sluice.processor.files.model import MAX_LINE, BadFile, Layout, Record, Row
from sluice.processor.settings import DELIMITERS

SAMPLE_LINES = 20
MAX_CELLS = 100_000  # Each takes memory, however short it is.
STRAY_QUOTE = "It has a stray quote."

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


def read(lines: Iterator[str], start: int, layout: Layout) -> Iterator[Row]:
    """The first of `lines` is not blank, and its number is `start`."""
    first, delimiter = next(lines), layout.delimiter
    # Excel hides a first line such as sep=; so people do not know that their file has one.
    if hint := re.fullmatch(r'"?sep=([,;|\t:^~ ])"?[\r\n]*', first, re.IGNORECASE):
        delimiter, first = hint[1], next(lines, "")
    if mark := rejects.MARK.search(first):
        delimiter, layout = mark[1], Layout()
    lines = chain([first], lines)
    if (above := (layout.header_row or 0) - start) > 0:
        try:
            start += sum(1 for _ in islice(csv.reader(lines, delimiter=delimiter or ","), above))
        except csv.Error:
            raise BadFile("A quote above its `header_row` is not closed.") from None
    sample = list(islice(lines, SAMPLE_LINES)) or [""]
    is_replaced = bool(layout.columns and layout.header_row and sample[1:])
    delimiter = delimiter or _find_delimiter(sample[is_replaced:], len(layout.columns))
    is_spaced = f"{delimiter} " in sample[0] and not mark
    return tables.read(_records(chain(sample, lines), start, delimiter, is_spaced), layout)


def _records(lines: Iterator[str], start: int, delimiter: str, is_spaced: bool) -> Iterator[Record]:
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
            cells, problem = [], STRAY_QUOTE
        else:
            problem = f"It has more than {MAX_CELLS:,} cells." if len(cells) > MAX_CELLS else ""
        raw = "".join(taken).rstrip("\r\n")
        yield number, raw, [raw] if problem else cells, problem
        number, size = number + 1, 0
        taken.clear()


def _find_delimiter(sample: list[str], named: int) -> str:
    """`named` is the number of names in the setting `columns`."""
    widths = {mark: _widths(sample, mark) for mark in DELIMITERS.values()}
    in_header = {mark: each for mark, each in widths.items() if each[0] > 1}
    if not in_header:
        if any(sum(width > 1 for width in each) * 2 > len(each) for each in widths.values()):
            raise BadFile(
                "The first row has one cell and most rows have more. If it is a title, set "
                "`header_row`. If there is only one column, name an unused mark in `delimiter`."
            )
        return ","
    agreement = {
        mark: (each[0] == named, each.count(each[0]) * 2 > len(each), each[0])
        for mark, each in in_header.items()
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
