"""Decides whether a table's first row is its header, and what the columns are called.

Years, dates and numbers can be honest names. So a cell is taken for data only if the cells below
it are of the same kind. A row of plain words always passes for a header.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from sluice.processor.files.model import BadFile, Layout, Record

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_KINDS = re.compile(
    r"(?P<year>(?:19|20)\d\d)"
    rf"|(?P<date>(?:\d{{1,4}}[-/. ](?:\d\d?|{_MONTH})[-/. ]|{_MONTH} \d\d?,? )\d{{1,4}}"
    r"(?:[T ]\d\d?:.*)?|\d\d?:\d\d(?::\d\d)?)"
    r"|(?P<number>[-+(]?[$€£¥]? ?-?\d[\d.,' ]*[%$€£)]?)"
    r"|(?P<address>[^\s@]+@[^\s@]+\.\w+|https?://\S+)"
    r"|(?P<uuid>[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d(?:[-\d.,:/() ]*\d)?")
_LONGEST_VALUE = 200


def names_of(first: Record, below: Sequence[Record], layout: Layout) -> tuple[list[str], bool]:
    """Returns the columns' names, and whether `first` is a header and not the first row."""
    number, _, cells, problem = first
    cells = trimmed(cells)
    if layout.columns:
        return list(layout.columns), _is_replaced(number, cells, layout)
    if layout.header_row == 0:
        raise BadFile("The setting `header_row` says that it has no header. Set `columns` too.")
    if problem:
        raise BadFile(f"The header, in row {number}, cannot be read. {problem}")
    # A higher `header_row` does not vouch for the row, as this file may lack the usual title.
    if layout.header_row != 1 and (column := _column_of_data(cells, below)):
        keep = "`header_row` to 1" if number == 1 else f"`columns`, and `header_row` to {number}"
        raise BadFile(
            f"Row {number} looks like data and not like a header, because of column {column}. "
            f"If there is no header, name the columns in the setting `columns`. "
            f"If this is the header, set {keep}."
        )
    if twice := [name for name, count in Counter(cells).items() if name and count > 1]:
        raise BadFile(
            f"The header, in row {number}, names {twice[0][:80]!r} twice. "
            f"Give other names in the setting `columns`, and set `header_row` to {number}."
        )
    return cells, True


def trimmed(cells: Sequence[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _is_replaced(number: int, cells: list[str], layout: Layout) -> bool:
    if layout.header_row is not None:
        return layout.header_row > 0
    names = {name.casefold() for name in layout.columns}
    same = [cell.casefold() == n.casefold() for cell, n in zip(cells, layout.columns, strict=False)]
    if sum(same) * 2 >= len(names) and not any(map(_kind, cells)):
        return True
    if any(cell.casefold() in names for cell in cells):
        raise BadFile(
            f"Row {number} may be a header, as it holds a name from `columns`. "
            f"Set `header_row` to {number} if it is, or to none if it is not."
        )
    return False


def _column_of_data(cells: list[str], below: Sequence[Record]) -> int | None:
    whole = [(at, int(cell)) for at, cell in enumerate(cells) if re.fullmatch("[0-9]{1,9}", cell)]
    steps = {(b[0] - a[0], b[1] - a[1]) for a, b in pairwise(whole)}
    is_series = len(whole) > 2 and len(steps) == 1 and all(gap == 1 and n for gap, n in steps)
    for at, cell in enumerate(cells):
        if is_series and cell.isdecimal():
            continue
        values = [row[at].strip() for _, _, row, _ in below if at < len(row) and row[at].strip()]
        if not (kind := _kind(cell)):
            if _is_code(cell, values):
                return at + 1
            continue
        alike = ("number", "year") if kind == "number" else (kind,)
        share = sum(_kind(value) in alike for value in values) / len(values) if values else None
        is_data = share == 1 if kind == "year" else (share is None or share >= 0.5)
        if is_data:
            return at + 1
    return None


def _is_code(cell: str, values: list[str]) -> bool:
    """True for `ORD-1001` above `ORD-1002`, as most cells below differ only in their numbers."""
    shape, *shapes = (_DIGITS.sub("0", text[:_LONGEST_VALUE]) for text in (cell, *values))
    return "0" in shape and 2 * sum(shape == each for each in shapes) > len(shapes)


def _kind(cell: str) -> str | None:
    found = _KINDS.fullmatch(cell) if len(cell) <= _LONGEST_VALUE else None
    return found.lastgroup if found else None
