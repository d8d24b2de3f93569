"""The format of a rejects file: failed rows that can be corrected and uploaded again.

A row that is not changed comes back as the same record, and one that could not be read fails
again. What that needs is in the reserved columns of the row itself, so rows may be sorted or
deleted. A later format must use new column names, as people keep these files.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

from sluice.processor.files import escapes, members
from sluice.processor.files.model import Row
from sluice.processor.settings import RESERVED

MARK = re.compile(r'(?:^|[,;|\t{]) *"?sluice_(?:row|reason)"?(?:([,;|\t:])|\s*$)')
"""Finds a rejects file by its first line. In CSV, the group is the delimiter."""
EXTRA = "sluice_extra"
"""Cells that belong to no column. The row fails until this is empty."""
TYPES = "sluice_types"
"""The fields of a JSON record, in order, each with its type: text, json or null."""
RECORD = "sluice_record"
"""A whole JSON record that cannot be spread over columns."""
MISSING = "sluice_missing"
"""Stands in a cell that a short row lacked, because a spreadsheet would save that as empty."""

MAX_CELL = 32_760  # Excel keeps 32,767 UTF-16 code units, and an apostrophe may be added.
MAX_FIELDS = 1000
MAX_NAME = 255
_IS_MISSING = re.compile(f"^s(?={MISSING[1:]}$)")

Annotated = tuple[Row, Mapping[str, str]]


class Sheet:
    """Lays rows out in columns. It must see all the rows first, to know the columns."""

    def __init__(self, rows: Iterable[Annotated]) -> None:
        self._fields: set[str] = set()
        names: dict[str, None] = {}
        given: dict[str, None] = {}
        for row, reserved in rows:
            given |= dict.fromkeys(reserved)
            names |= dict.fromkeys(self._cells(row, reserved))
        self.names = list(given) or ["sluice_row"]
        self.names += sorted((n for n in names if n not in given), key=is_reserved)

    def header(self) -> list[str]:
        return [escapes.with_codes(name) for name in self.names]

    def line(self, row: Row, reserved: Mapping[str, str]) -> list[str]:
        cells = self._cells(row, reserved)
        return [cells.get(name, "") for name in self.names]

    def _cells(self, row: Row, reserved: Mapping[str, str]) -> dict[str, str]:
        values = _table_values(row) if row.columns else self._json_values(row)
        cells = dict.fromkeys(row.columns, MISSING)
        for name, value in {**reserved, **values}.items():
            coded = _IS_MISSING.sub("_x0073_", escapes.with_codes(value))
            for number, piece in enumerate(_pieces(coded), 1):
                cells[name if number == 1 else continuation(name, number)] = piece
        return cells

    def _json_values(self, row: Row) -> dict[str, str]:
        fields = dict(found := _members(row))
        new = fields.keys() - self._fields
        if not found or len(fields) < len(found) or len(self._fields) + len(new) > MAX_FIELDS:
            return {RECORD: row.raw}
        self._fields |= new
        types = {name: {'"': "text", "n": "null"}.get(value[0], "json") for name, value in found}
        values = {n: json.loads(v) if types[n] == "text" else v for n, v in found}
        return values | {TYPES: json.dumps(types, ensure_ascii=False)}


def as_json_line(row: Row, reserved: Mapping[str, str]) -> str:
    def as_members(values: Mapping[str, str]) -> list[tuple[str, str]]:
        return [(name, members.quoted(value)) for name, value in values.items()]

    if row.columns:
        own = as_members(_table_values(row) | ({EXTRA: row.raw} if row.problem else {}))
    else:
        own = _members(row) or as_members({RECORD: row.raw})
    return members.join(as_members({"sluice_row": str(row.number), **reserved}) + own)


def is_reserved(name: str) -> bool:
    return name.startswith(RESERVED)


def has_extra(row: Row) -> bool:
    return bool(row.problem and row.columns) and len(row.cells) >= len(row.columns)


def _table_values(row: Row) -> dict[str, str]:
    values = dict(zip(row.columns, row.cells, strict=False))
    if has_extra(row):
        extra = ", ".join(row.cells[len(row.columns) :])
        values[EXTRA] = extra if extra.strip() else row.raw
    return values


def _members(row: Row) -> list[tuple[str, str]]:
    """It is empty unless the row is an object whose every name can head a column."""
    found = members.split(row.raw) if row.raw.startswith("{") and not row.problem else []
    fit = all(0 < len(n) <= MAX_NAME and n == n.strip() and not is_reserved(n) for n, _ in found)
    return found if fit else []


def _pieces(text: str) -> Iterator[str]:
    size = MAX_CELL if max(text, default="") <= "\uffff" else MAX_CELL // 2
    return (text[start : start + size] for start in range(0, len(text) or 1, size))


def continuation(name: str, number: int) -> str:
    return f"{RESERVED}part_{number}_{name}"
