"""Writes rows to a file that is safe to open in a spreadsheet, and can be uploaded again."""

import csv
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sluice.ports import SluiceError
from sluice.processor.files import escapes, rejects

MAX_WORKBOOK_COLUMNS = 16_384

Rows = Callable[[], Iterable[rejects.Annotated]]


def write_rows(path: Path, rows: Rows) -> None:
    """Each row comes with its `sluice_*` columns.

    `rows` may be called twice, and must give the same rows both times. The suffix picks the format.
    """
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        _write_json_lines(path, rows)
    elif suffix == ".xlsx":
        _write_workbook(path, rejects.Sheet(rows()), rows)
    elif suffix in (".csv", ".txt", ""):
        _write_csv(path, rejects.Sheet(rows()), rows)
    else:
        raise SluiceError(f"The name of {path} must end in .csv, .xlsx or .jsonl.")


def _write_json_lines(path: Path, rows: Rows) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for row, reserved in rows():
            file.write(rejects.as_json_line(row, reserved) + "\n")


def _write_csv(path: Path, sheet: rejects.Sheet, rows: Rows) -> None:
    # Without a byte-order mark, Excel reads the file in the computer's legacy encoding.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for line in _lines(sheet, rows):
            writer.writerow(escapes.with_apostrophe(text, is_typed=False) for text in line)


def _write_workbook(path: Path, sheet: rejects.Sheet, rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import Cell, WriteOnlyCell

    if len(sheet.names) > MAX_WORKBOOK_COLUMNS:
        raise SluiceError(f"A workbook holds {MAX_WORKBOOK_COLUMNS:,} columns. Write a .csv file.")

    def text_cell(text: str) -> Cell:
        cell = WriteOnlyCell(page)
        cell.data_type, cell.number_format = "s", "@"  # What is typed over it stays text too.
        # The setter of `value` would make formulas, and count the codes towards Excel's limit.
        coded = escapes.with_codes(escapes.with_apostrophe(text, is_typed=True), for_xml=True)
        cell._value = coded or None  # type: ignore[attr-defined]
        return cell

    with path.open("wb") as file:
        workbook = Workbook(write_only=True)
        page = workbook.create_sheet("Rows")
        page.freeze_panes = "A2"
        for line in _lines(sheet, rows):
            page.append([text_cell(text) for text in line])
        workbook.save(file)


def _lines(sheet: rejects.Sheet, rows: Rows) -> Iterator[list[str]]:
    yield sheet.header()
    for row, reserved in rows():
        yield sheet.line(row, reserved)
