"""What every reader takes, yields and raises."""

import json
from collections.abc import Sequence

from attrs import fields, frozen

from sluice.processor.settings import Settings


class BadFile(ValueError):
    pass


class WrongEncoding(BadFile):
    pass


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

    @property
    def text(self) -> str:
        """The row as JSON, unless it has a problem. Long column names make this slow."""
        named = zip(self.columns, self.cells, strict=True)
        return self.raw or json.dumps(dict(named), ensure_ascii=False)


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
