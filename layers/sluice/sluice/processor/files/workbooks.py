"""Reads one sheet of an .xlsx workbook as the table that saving it as CSV would give."""

import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import chain
from xml.etree.ElementTree import Element, ParseError
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from openpyxl.utils import column_index_from_string, get_column_letter

from sluice.processor.files import cell_formats, escapes, parts, rejects, tables
from sluice.processor.files.model import MAX_FILE_BYTES, MAX_LINE, BadFile, Layout, Record, Row

MAX_SHEETS_NAMED = 10
_DAMAGE = (
    *(BadZipFile, EOFError, NotImplementedError, zlib.error),
    *(ParseError, RecursionError, LookupError, ValueError, ArithmeticError),
)
_UNCALCULATED = "is a formula with no saved result. Open the workbook in a spreadsheet and save it"


def read(chunks: Iterable[bytes], layout: Layout) -> Iterator[Row]:
    with tempfile.TemporaryFile() as copy:  # A zip archive has its directory at its end.
        copy.writelines(chunks)
        try:
            with ZipFile(copy) as archive, closing(_Workbook(archive)) as workbook:
                yield from _within_limit(workbook.rows(layout))
        except BadFile:
            raise
        except _DAMAGE:
            raise BadFile("It is cut off or damaged. Save it again as .xlsx or CSV.") from None


def _within_limit(rows: Iterable[Row]) -> Iterator[Row]:
    """Cells can share one long text, so a small workbook can stand for a huge table."""
    size = 0
    for row in rows:
        size += row.size
        if size > MAX_FILE_BYTES:
            raise BadFile(f"As CSV it would be larger than {MAX_FILE_BYTES >> 20} MiB. Split it.")
        yield row


class _Workbook:
    def __init__(self, archive: ZipFile) -> None:
        self._archive, main = archive, _main_part(archive)
        links = parts.related(archive, main)
        self._sheets: dict[str, str] = {}
        self._visible: list[str] = []
        switches = set()
        for node in parts.elements(archive, main, "sheet", "workbookPr", "calcPr"):
            switches |= {name for name, value in node.items() if value in ("1", "true")}
            link = next((links[id_] for name, id_ in node.items() if name.endswith("}id")), None)
            if link and link[0] == "worksheet":
                self._sheets[name := node.attrib["name"]] = link[1]
                self._visible += [name] if node.get("state", "visible") == "visible" else []
        # A program that cannot calculate saves 0 for each formula, and asks for this.
        self._is_uncalculated = "fullCalcOnLoad" in switches
        others = dict(links.values())
        formats = _number_formats(archive, others["styles"]) if "styles" in others else {}
        self._writer = cache(
            lambda style: cell_formats.writer(formats.get(style, ""), "date1904" in switches)
        )
        self._strings = parts.SharedStrings(archive, others.get("sharedStrings"))

    def close(self) -> None:
        self._strings.close()

    def rows(self, layout: Layout) -> Iterator[Row]:
        records = self._records(self._choose(layout.sheet))
        if not (first := next(records, None)):
            raise BadFile("It is empty.")
        layout = Layout() if _heads_rejects(first) else layout
        start = layout.header_row or 0
        return tables.read((each for each in chain([first], records) if each[0] >= start), layout)

    def _choose(self, wanted: str) -> str:
        by_position = {str(at): name for at, name in enumerate(self._visible, 1)}
        by_name = {name.strip().casefold(): name for name in self._sheets}
        if wanted and (name := (by_position | by_name).get(wanted.casefold())):
            return name
        tops = ((name, next(self._records(name), None)) for name in self._visible)
        filled = {name: _heads_rejects(top) for name, top in tops if top}
        # A rejects file has its own sheet, whichever one the original had.
        names = [name for name, is_rejects in filled.items() if is_rejects or not wanted]
        if len(names) == 1:
            return names[0]
        listed = ", ".join(repr(name[:40]) for name in list(filled)[:MAX_SHEETS_NAMED])
        if not filled:
            raise BadFile("Its visible sheets are empty. To read a hidden one, set `sheet`.")
        if wanted:
            raise BadFile(f"It has no sheet {wanted!r}, which `sheet` names. It has {listed}.")
        raise BadFile(f"It has several sheets: {listed}. Name one in the setting `sheet`.")

    def _records(self, sheet: str) -> Iterator[Record]:
        """Leaves out blank rows. The size that a sheet declares is often wrong, and is not used."""
        number = 0
        for row in parts.elements(self._archive, self._sheets[sheet], "row"):
            previous, number = number, int(float(row.get("r") or number + 1))
            if number <= previous:
                raise ValueError("The rows are out of order.")
            cells, problem = self._cells(row, number)
            if cells:
                yield number, "", cells, problem

    def _cells(self, row: Element, number: int) -> tuple[list[str], str]:
        space = row.tag.removesuffix("row")
        v, f, inline = f"{space}v", f"{space}f", f"{space}is"
        cells: list[str] = []
        column, size, problem, is_blank = 0, 0, "", True
        for cell in row:
            place = cell.get("r")
            column = column_index_from_string(place.rstrip("0123456789")) if place else column + 1
            kind, text, fault = cell.get("t"), cell.findtext(v), ""
            if (formula := cell.find(f)) is not None and self._lacks_result(kind, text):
                text, fault = f"={formula.text or ''}", _UNCALCULATED
            elif kind == "inlineStr" and (node := cell.find(inline)) is not None:
                text = parts.text_of(node)
            elif not text:
                continue
            elif kind == "s":
                text = self._strings[int(text)]
            elif kind == "b":
                text = "TRUE" if text in ("1", "true") else "FALSE"
            elif kind in (None, "n", "d"):
                try:
                    text = self._writer(cell.get("s", "0"))(text)
                except cell_formats.Inexact as error:
                    fault = str(error)
            else:
                text = escapes.without_codes(text)
            if fault and not problem:
                problem = f"Cell {get_column_letter(column)}{number} {fault}."
            if column > len(cells) + 1:
                cells += [""] * (column - 1 - len(cells))
            elif column <= len(cells):
                raise ValueError("The cells are out of order.")
            cells.append(text)
            is_blank = is_blank and not text.strip()
            if (size := size + len(text)) > MAX_LINE:
                raise BadFile(f"Row {number} has more than {MAX_LINE:,} characters.")
        return [] if is_blank else cells, problem

    def _lacks_result(self, kind: str | None, saved: str | None) -> bool:
        if saved:
            return saved == "0" and self._is_uncalculated
        return kind != "inlineStr" and (kind != "str" or saved is None)


def _main_part(archive: ZipFile) -> str:
    entries, names = archive.infolist(), archive.namelist()
    if "content.xml" in names or any(name.endswith(("workbook.bin", ".iwa")) for name in names):
        raise BadFile("It is an .ods, .xlsb or Numbers file. Save it as .xlsx or CSV.")
    if "_rels/.rels" not in names or any(entry.flag_bits & 1 for entry in entries):
        raise BadFile("It is a zip archive. Upload the file in it, as it is or packed with gzip.")
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries):
        raise ValueError("zipfile unpacks other methods without a limit.")
    # zipfile stops reading a part at its declared size, so a false size gains nothing.
    if sum(entry.file_size for entry in entries) > parts.MAX_UNPACKED_BYTES:
        raise BadFile(f"It unpacks to more than {parts.MAX_UNPACKED_BYTES >> 20} MiB. Split it.")
    main = dict(parts.related(archive, "").values())["officeDocument"]
    if main.startswith(("word/", "ppt/")):
        raise BadFile("It is a document or a presentation, and not a workbook.")
    return main


def _number_formats(archive: ZipFile, part: str) -> dict[str, str]:
    """Returns the number format of each cell style, by the style's number."""
    codes, ids = dict(cell_formats.BUILT_IN), []
    for group in parts.elements(archive, part, "numFmts", "cellXfs"):
        if parts.name_of(group) == "numFmts":
            codes |= {int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in group}
        else:
            ids = [int(each.get("numFmtId", 0)) for each in group]
    return {str(style): codes.get(id_, "") for style, id_ in enumerate(ids)}


def _heads_rejects(record: Record) -> bool:
    return any(map(rejects.MARK.fullmatch, record[2]))
