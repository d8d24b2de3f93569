"""Gives names to the cells of a table, whether it came from CSV or from a workbook."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress, islice

from sluice.processor.files import corrections, headers
from sluice.processor.files.model import BadFile, Layout, Record, Row, csv_line
from sluice.processor.files.rejects import is_reserved

SAMPLE_ROWS = 10


def read(records: Iterable[Record], layout: Layout) -> Iterator[Row]:
    """`records` start at the row that `header_row` names."""
    filled = (record for record in records if any(map(str.strip, record[2])))
    if not (first := next(filled, None)):
        if layout.header_row:
            raise BadFile(f"It ends before row {layout.header_row}, which `header_row` names.")
        return
    below = list(islice(filled, SAMPLE_ROWS))
    names, has_header = headers.names_of(first, below, layout)
    header = headers.trimmed(first[2]) if has_header else names
    rows = _rows(chain([] if has_header else [first], below, filled), names, header, layout)
    if any(map(is_reserved, names)):
        rows = corrections.restored(rows, list(filter(None, names)))
    yield from rows


def _rows(
    records: Iterable[Record], names: list[str], header: list[str], layout: Layout
) -> Iterator[Row]:
    columns, width, in_header = tuple(filter(None, names)), len(names), set(header)
    source = "the setting `columns`" if layout.columns else "the header"
    for number, raw, cells, problem in records:
        # Where two files were joined, the second header may still have its byte-order mark.
        first = cells[0].lstrip("\ufeff").strip('" ')
        if first in in_header and _is_repeat(number, [first, *cells[1:]], header):
            if len(header) > 1:
                continue
            problem = problem or "It equals the header, so it may be a second header or a value."
        if not raw:  # A workbook does not store the empty cells at the end of a row.
            cells += [""] * (width - len(cells))
        if len(cells) == width == len(columns) and not problem:
            yield Row(number, "", "", columns, cells)
            continue
        unnamed = [at for at, c in enumerate(cells) if (at >= width or not names[at]) and c.strip()]
        named = list(compress(cells, names))
        if len(cells) < width or (raw and unnamed and unnamed[-1] >= width):
            problem = problem or f"It has {len(cells)} cells, and {source} has {width}."
        elif unnamed:
            problem = problem or f"Column {unnamed[0] + 1} has a value and no name."
        if problem:
            named += [cells[at] for at in unnamed]
            yield Row(number, raw or csv_line(cells), problem, columns, named)
        else:
            yield Row(number, "", "", columns, named)


def _is_repeat(number: int, cells: list[str], header: list[str]) -> bool:
    found = headers.trimmed(cells)
    if found != header and sorted(found) == sorted(header):
        raise BadFile(f"Row {number} repeats the header in another order. Split the file there.")
    return found == header
