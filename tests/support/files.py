"""Builds uploads, and reads them as the processor does."""

import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook

from sluice.processor.files import rows
from sluice.processor.settings import Settings
from sluice.settings import parse


def rows_of(content, name="a.csv", chunk=1000, **settings):
    data = content if isinstance(content, bytes) else content.encode()
    chunks = (data[start : start + chunk] for start in range(0, len(data), chunk))
    chosen = parse(Settings, {"url": "https://api.example", "rate": "1/s"} | settings)
    return list(rows.read_upload(chunks, len(data), name, rows.Layout.of(chosen)))


def read(content, name="a.csv", **settings):
    """Returns each row's record, or else its problem."""
    return [row.problem or json.loads(row.text) for row in rows_of(content, name, **settings)]


def workbook(*table, adjust=lambda book: None, **sheets):
    """A cell is a value, or a tuple of a value and its number format."""
    book = Workbook()
    book.remove(book.active)
    for name, lines in (sheets or {"Sheet1": table}).items():
        sheet = book.create_sheet(name)
        for number, line in enumerate(lines, 1):
            for column, cell in enumerate(line, 1):
                value, code = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(number, column, value)
                written.number_format = code or written.number_format
    adjust(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def zipped(parts):
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook_of_xml(sheet_data, strings="", *, before=""):
    """For what openpyxl does not write: shared strings, results of formulas, and mistakes."""

    def links(**targets):
        found = (f'<Relationship Id="{k}" Type="x/{k}" Target="{v}"/>' for k, v in targets.items())
        return f"<Relationships>{''.join(found)}</Relationships>"

    sheet = f'<dimension ref="A1"/><sheetData>{sheet_data}</sheetData>'
    sheets = '<sheets><sheet name="One" r:id="worksheet"/></sheets>'
    return zipped(
        {
            "_rels/.rels": links(officeDocument="xl/book.xml"),
            "xl/book.xml": f'<workbook xmlns="urn:sheet" xmlns:r="urn:links">{sheets}</workbook>',
            "xl/_rels/book.xml.rels": links(worksheet="/xl/one.xml", sharedStrings="texts.xml"),
            "xl/one.xml": f'{before}<worksheet xmlns="urn:sheet">{sheet}</worksheet>',
            "xl/Texts.xml": f'<sst xmlns="urn:sheet">{strings}</sst>',
        }
    )
