"""Reads JSON Lines, or the items of one JSON array, a record at a time."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NoReturn

from attrs import evolve

from sluice.processor.files.corrections import json_row
from sluice.processor.files.model import BadFile, Row
from sluice.processor.files.streams import Text
from sluice.processor.settings import RESERVED

STARTS_RECORDS = re.compile(r"\s*\[\s*(\{|$)")
_AFTER_AN_ITEM = re.compile(r"[ \t\r\n]*([,\]])[ \t\r\n]*")
_INDENT = re.compile(r"[\r\n][ \t\r\n]*")  # A JSON string cannot hold a raw line break.
_INDENTED = "It starts an indented object. Put each record on one line, or all in one array."


def read(text: Text, first: tuple[int, str], *, is_lines: bool, keeps_lists: bool) -> Iterator[Row]:
    """`is_lines` is true if the file's name promises JSON Lines, where a line may be a list."""
    line = first[1]
    if not line.lstrip().startswith("[") or (is_lines and not STARTS_RECORDS.match(line)):
        return _lines(text.lines(first))
    if len(line) >= text.max_line or json_row(0, line).problem:
        return _items(text, line)
    second = text.next_filled()
    return _lines(text.lines(first, second)) if second[1] or keeps_lists else _items(text, line)


def _lines(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        if text := line.strip().removeprefix("\ufeff"):
            row = json_row(number, text)
            yield evolve(row, problem=_INDENTED) if text == "{" else row


def _items(text: Text, buffer: str) -> Iterator[Row]:
    """After a syntax error, nobody can tell where the next item starts, so the file fails."""
    buffer = buffer.lstrip()[1:]
    while not (buffer := buffer.lstrip()) and (buffer := text.block()):
        pass
    at, mark = (1, "]") if buffer.startswith("]") else (0, ",")
    for number in count(1):
        if mark == "]":
            break
        while True:
            try:
                end, is_plain = _extent(buffer, at)
                if after := _AFTER_AN_ITEM.match(buffer, end):
                    break
                cause = "Expecting ',' or ']' after it"
            except json.JSONDecodeError as error:
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
            except RecursionError:
                raise BadFile(f"Item {number} of its array is nested too deeply.") from None
            if len(buffer) - at > text.max_line:
                limit = f"has more than {text.max_line:,} characters"
                raise BadFile(f"Item {number} of its array {limit}, or is not JSON: {cause}.")
            if not (more := text.block()):
                raise BadFile(f"Its array is cut off, or item {number} is not JSON: {cause}.")
            buffer, at = (buffer[at:] + more).lstrip(" \t\r\n"), 0
        raw = buffer[at:end]
        raw = _INDENT.sub("", raw) if "\n" in raw or "\r" in raw else raw
        yield Row(number, raw) if is_plain and RESERVED not in raw else json_row(number, raw)
        at, mark = after.end(), after[1]
    if buffer[at:].strip() or text.next_filled()[1]:
        raise BadFile("More text follows its array. Put all of the records in one array.")


def _refuse(word: str) -> NoReturn:
    raise ValueError(word)


_STRICT = json.JSONDecoder(parse_constant=_refuse)
_LENIENT = json.JSONDecoder(parse_int=str)


def _extent(buffer: str, at: int) -> tuple[int, bool]:
    """Returns where the item ends, and whether it is valid. An item with NaN fails alone."""
    try:
        return _STRICT.raw_decode(buffer, at)[1], True
    except json.JSONDecodeError:
        raise
    except ValueError:
        return _LENIENT.raw_decode(buffer, at)[1], False
