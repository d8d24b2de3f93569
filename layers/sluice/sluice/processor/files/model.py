"""What every reader takes, yields and raises."""

import csv
import io
import json
from collections.abc import Sequence

from attrs import fields, frozen

from sluice.processor.settings import Settings

MAX_FILE_BYTES = 256 * 1024 * 1024
MAX_LINE = 4 * 1024 * 1024  # characters; a job holds a quarter of that


class BadFile(ValueError):
    pass


class WrongEncoding(BadFile):
    def __init__(self, subject: str, encoding: str) -> None:
        super().__init__(f"{subject} is not {encoding} text.")
        self.encoding = encoding


@frozen
class Row:
    number: int
    """The header and blank rows are counted too, as a spreadsheet counts them."""
    raw: str = ""
    """A JSON record's text. If the row has a problem, this is its text in the file."""
    problem: str = ""
    columns: tuple[str, ...] = ()
    """The names of a table's columns. A JSON record has none."""
    cells: Sequence[str] = ()
    """One for each column. A row with a problem may have more, or fewer."""
    is_uncorrected: bool = False
    """It is a row of a rejects file with a problem, which casts no doubt on the other rows."""

    @property
    def size(self) -> int:
        """About as many characters as it would take in CSV."""
        return len(self.raw) + len(self.cells) + sum(map(len, self.cells))

    @property
    def text(self) -> str:
        """The row as JSON, unless it has a problem. Long column names make this slow."""
        named = zip(self.columns, self.cells, strict=True)
        return self.raw or json.dumps(dict(named), ensure_ascii=False)


Record = tuple[int, str, list[str], str]
"""A table's row before its cells have names: its number, text, cells, and any problem.

A workbook's row has no text.
"""


@frozen
class Layout:
    """The settings that say how a file is read."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_row: int | None = None
    """It is 0 if there is no header, and None if the setting is not set."""
    columns: tuple[str, ...] = ()
    sheet: str = ""

    @classmethod
    def of(cls, settings: Settings) -> "Layout":
        return cls(*(getattr(settings, field.name) for field in fields(cls)))


def csv_line(cells: Sequence[str]) -> str:
    """The text of a row that was not read from a line of CSV."""
    csv.writer(line := io.StringIO()).writerow(cells or [""])
    return line.getvalue().removesuffix("\r\n")
