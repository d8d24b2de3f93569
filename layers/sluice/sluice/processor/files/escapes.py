"""Spells text so that a spreadsheet keeps it as it is, and reads that spelling back."""

import re

# ECMA-376 spells a character that XML cannot hold as _xHHHH_.
_CODE = re.compile("_x([0-9A-Fa-f]{4})_")
_UNWRITABLE = "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]"
# Text that looks like a code has its x coded. LibreOffice would lose a coded underscore there.
_IN_A_CELL = re.compile(_UNWRITABLE + "|(?<=_)x(?=[0-9A-Fa-f]{4})")
# An XML parser turns a carriage return into a line feed.
_IN_XML = re.compile(_UNWRITABLE + "|\r|_(?=x[0-9A-Fa-f]{4})")

_FORMULA = re.compile(r"[\t\r\n]|[\s\ufeff]*[-=+@\uff1d\uff0b\uff0d\uff20]")
_KEPT_NUMBER = re.compile("0|[1-9][0-9]{0,10}")  # Excel shows a twelfth digit as 1.23457E+11.
_WORD_IN_A_VALUE = re.compile(
    "e|t|z|am|pm|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}", re.IGNORECASE
)


def with_codes(text: str, *, for_xml: bool = False) -> str:
    return (_IN_XML if for_xml else _IN_A_CELL).sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def without_codes(text: str) -> str:
    """The codes are those of UTF-16, so an emoji has two."""
    if "_x" not in text:
        return text
    units = _CODE.sub(lambda found: chr(int(found[1], 16)), text)
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def with_apostrophe(text: str, *, is_typed: bool) -> str:
    """A workbook's cell is typed as text. In a CSV file, only an apostrophe can say so."""
    if text.startswith("'") or not is_typed:
        return f"'{text}" if _is_interpreted(text) and not _KEPT_NUMBER.fullmatch(text) else text
    return text


def without_apostrophe(text: str) -> str:
    """An apostrophe before an ordinary word is part of the value, as in 't Hooft."""
    return text[1:] if text.startswith("'") and _is_interpreted(text) else text


def _is_interpreted(text: str) -> bool:
    """Whether a spreadsheet may take what follows any apostrophes as a formula, number or date."""
    text = text.lstrip("'")
    if _FORMULA.match(text) or text.strip().lower() in ("true", "false"):
        return True
    words = (found[0] for found in re.finditer(r"[^\W\d_]+", text))
    return all(map(_WORD_IN_A_VALUE.fullmatch, words)) and bool(re.search(r"\d", text))
