"""Writes a workbook's number as its cell shows it in English, and a date or a time in ISO 8601.

A number format has up to three sections for numbers, such as `#,##0.00;(#,##0.00);"-"`. In each,
0, # and ? stand for digits (ECMA-376, 18.8.31).
"""

import operator
import re
from collections.abc import Callable
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import partial

from openpyxl.styles.numbers import BUILTIN_FORMATS
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601, to_excel

BUILT_IN = {
    **BUILTIN_FORMATS,
    # These are dates and times in East Asian and Thai workbooks, which openpyxl does not list.
    **dict.fromkeys([*range(27, 32), 34, 35, 36, *range(50, 59), *range(71, 75), 81], "yyyy-mm-dd"),
    **dict.fromkeys([32, 33, 75, 76], "h:mm:ss"),
    44: r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)',  # openpyxl's lacks the `;`.
}
DIGITS = 15  # A spreadsheet keeps this many, and replaces later ones with zeros.
MAX_FORMAT = 255

_SHOWN, _WIDE = Context(DIGITS, ROUND_HALF_UP), Context(1000, ROUND_HALF_UP)
_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|e[-+]|am/pm|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) ?(-?\d+\.?\d*)\]")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<>": operator.ne,
}
_PADDING = {"0": "0", "?": " ", "#": ""}


class Inexact(Exception):
    """Its text completes "Cell A1 ..."."""


def writer(code: str, is_1904: bool) -> Callable[[str], str]:
    """The function that it returns takes a cell's value as the file has it."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:MAX_FORMAT]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    letters = {token.lower() for token in sections[0]}
    is_elapsed = any(re.fullmatch(r"\[(h+|m+|s+)\]", token) for token in letters)
    has_time = bool(letters & {"h", "s"})
    has_day = bool(letters & {"y", "d"}) or ("m" in letters and not has_time)
    if is_elapsed or ((has_time or has_day) and not _has_a_unit(sections[0])):
        epoch = MAC_EPOCH if is_1904 else WINDOWS_EPOCH
        return _elapsed if is_elapsed else partial(_moment, epoch, has_day, has_time)
    if code.lower() in ("", "general", "@"):
        return _general
    return partial(_formatted, [_Section(tokens) for tokens in sections[:3] if "@" not in tokens])


def _has_a_unit(tokens: list[str]) -> bool:
    """Programs write formats such as `0.00 USD` without quotes, and those letters are no date."""
    bare = "".join(token.lower() for token in tokens if len(token) == 1 or token.isalpha())
    return "yy" not in bare and bool(re.search("[0#?]|general", re.sub(r"s[.,]0+", "", bare)))


def _number(stored: str) -> Decimal:
    """Rounds away what binary fractions add, so that 0.1 + 0.2 is 0.3."""
    number = Decimal(stored)
    if not number.is_finite() or abs(number.adjusted()) > 400:
        raise Inexact("is not a number that a spreadsheet can hold")
    return _SHOWN.plus(number)


def _plain(number: Decimal) -> str:
    if number.adjusted() >= DIGITS:
        raise Inexact(
            f"has a number of more than {DIGITS} digits, which a spreadsheet rounds. "
            "Format the cell as text, and enter it again"
        )
    return format(number.normalize(_SHOWN), "f")


def _general(stored: str) -> str:
    if len(stored) <= DIGITS and stored.isdecimal() and stored[0] != "0":
        return stored
    return stored if _is_iso(stored) else _plain(_number(stored))


def _is_iso(stored: str) -> bool:
    """The strict form of the standard stores a date as text."""
    return ":" in stored or (stored.count("-") == 2 and stored[0] != "-") or stored[0] == "P"


def _serial(stored: str, epoch: datetime) -> float:
    if _is_iso(stored):
        return float(to_excel(from_ISO8601(stored), epoch))  # type: ignore[no-untyped-call]
    return float(stored)


def _moment(epoch: datetime, has_day: bool, has_time: bool, stored: str) -> str:
    try:
        moment = from_excel(_serial(stored, epoch), epoch)
    except (OverflowError, ValueError):
        return _general(stored)
    if isinstance(moment, time):
        if has_day and epoch == WINDOWS_EPOCH:  # Day 0 is no date. It comes of an empty cell.
            return _general(stored)
        moment = datetime.combine(epoch, moment)
    text = moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")
    day, _, clock = text.partition("T")
    return text if has_day and has_time else day if has_day else clock


def _elapsed(stored: str) -> str:
    days = _serial(stored, WINDOWS_EPOCH)
    seconds, millis = divmod(round(abs(days) * 86_400_000), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return "-" * (days < 0) + clock + (f".{millis:03}" if millis else "")


def _formatted(sections: list["_Section"], stored: str) -> str:
    if _is_iso(stored) or not sections:
        return _general(stored)
    number = _number(stored)
    if has_conditions := any(section.condition for section in sections):
        chosen = next((section for section in sections if section.takes(number)), None)
    else:
        at = 1 if number < 0 else 2 if number == 0 else 0
        chosen = sections[at if at < len(sections) else 0]
    if not chosen:
        return _plain(number)
    text = chosen.write(abs(number)).strip()
    if number >= 0 or not re.search("[1-9]", text):
        return text
    # Some formats show a negative number only by its colour, which text does not have.
    if has_conditions:
        shows_sign = "-" in text or "(" in text
    else:
        shows_sign = text != sections[0].write(abs(number)).strip()
    return text if shows_sign else f"-{text}"


class _Section:
    def __init__(self, tokens: list[str]) -> None:
        self.condition = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
        self._exponent: list[str] = []
        if marks := [at for at, token in enumerate(tokens) if token.lower() in ("e+", "e-")]:
            tokens, self._exponent = tokens[: marks[0]], tokens[marks[0] :]
        # A fraction such as 1/3 is only near the value, so the value is written instead.
        shape = "".join(token if len(token) == 1 else " " for token in tokens)
        if re.search(r"[0#?] ?/ ?[\d#?]", shape) and "?" in shape:
            tokens, shape = ["General"], " "
        places = [at for at, token in enumerate(tokens) if token in _PADDING]
        point = tokens.index(".") if "." in tokens and places else len(tokens)
        self._is_grouped = bool(re.search("[0#?],+[0#?]", shape[:point]))
        thousands = sum(map(len, re.findall("(?<=[0#?]),+(?![,0#?])", shape)))
        self._shift = 2 * tokens.count("%") - 3 * thousands
        self._has_point = point < len(tokens)
        self._whole, self._fraction = (
            [token for token in part if token != "," or not places]
            for part in (tokens[:point], tokens[point + 1 :])
        )
        self._width = sum(at < point for at in places)
        self._unit = Decimal(1).scaleb(self._width - len(places))
        self._zeros = len("".join(tokens[at] for at in places if at < point).lstrip("#?"))
        self._has_digits = bool(places)

    def takes(self, number: Decimal) -> bool:
        return not self.condition or _COMPARE[self.condition[1]](number, Decimal(self.condition[2]))

    def write(self, number: Decimal) -> str:
        if not self._has_digits:
            is_general = any(token.lower() == "general" for token in self._whole)
            if not is_general and any(t.isascii() and t.isalpha() for t in self._whole):
                raise Inexact("has a number format that Sluice cannot read. Choose another")
            return "".join(
                _plain(number) if t.lower() == "general" else _literal(t) for t in self._whole
            )
        if not self._exponent:
            _plain(number)  # It refuses a number that has lost digits.
            return self._fixed(number.scaleb(self._shift))
        step = max(self._width, 1)
        power = number.adjusted() // step * step if number else 0
        if self._rounded(number.scaleb(-power)).adjusted() >= step:
            power += step
        letter, plus = self._exponent[0][0], self._exponent[0][1]
        sign = "-" if power < 0 else plus.strip("-")
        tail = _filled(self._exponent[1:], str(abs(power)))
        return f"{self._fixed(number.scaleb(-power))}{letter}{sign}{tail}"

    def _rounded(self, number: Decimal) -> Decimal:
        return number.quantize(self._unit, context=_WIDE)

    def _fixed(self, number: Decimal) -> str:
        whole, _, fraction = format(self._rounded(number), "f").partition(".")
        whole = whole.lstrip("0").zfill(self._zeros)
        if self._is_grouped:
            whole = re.sub(r"\B(?=(\d{3})+$)", ",", whole)
        text = _filled(self._whole, whole) + "." * self._has_point
        digits = iter(fraction.rstrip("0"))
        for token in self._fraction:
            text += next(digits, _PADDING[token]) if token in _PADDING else _literal(token)
        return text


def _filled(tokens: list[str], digits: str) -> str:
    """Fills the places from the right. The first place takes the digits that are left over."""
    places, text = sum(token in _PADDING for token in tokens), ""
    if not places:
        return "".join(map(_literal, tokens)) + digits
    for token in reversed(tokens):
        if token in _PADDING:
            places -= 1
            cut = -1 if places else 0
            text, digits = (digits[cut:] or _PADDING[token]) + text, digits[:cut]
        else:
            text = _literal(token) + text
    return text


def _literal(token: str) -> str:
    if len(token) == 1:
        return token
    if token.startswith("[$"):  # A currency, and then a locale.
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:], "_": " "}.get(token[0], "")
