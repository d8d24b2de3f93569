"""Masks a message's body. JSON keeps its structure, and its private fields lose their values."""

import json
from itertools import islice
from typing import Any

from sluice.documents import as_json
from sluice.masking import names
from sluice.masking.text import MASK, MAX_LENGTH, masked, masked_text, one_line

MAX_DEPTH, MAX_ITEMS = 5, 20
LONGEST_NAME = 200


def masked_body(body: str, length: int) -> str:
    """Returns the masked body on one line of at most `length` characters."""
    if not isinstance(document := as_json(body), dict | list):
        return masked_text(body, length)
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False).iterencode(_Masker().value(document, 0)):
        if len(text := text + piece) > length:
            break
    return one_line(text, length)


class _Masker:
    """Masks a JSON document, and stops once it has read more than could be shown."""

    def __init__(self) -> None:
        self._room = MAX_LENGTH

    def value(self, value: Any, depth: int) -> Any:
        self._room -= 1
        if depth > MAX_DEPTH or self._room < 0:
            return "…"
        if isinstance(value, str) and isinstance(inner := as_json(value), dict | list):
            value = inner
        if isinstance(value, dict):
            is_pair = any(map(_names_a_private_field, islice(value.values(), MAX_ITEMS)))
            return {
                self._text(name): MASK
                if _is_private(name) or (is_pair and names.VALUE.fullmatch(name))
                else self.value(each, depth + 1)
                for name, each in islice(value.items(), MAX_ITEMS)
            }
        if isinstance(value, list):  # Headers often come as ["Authorization", "…"].
            items = value[:MAX_ITEMS]
            return [
                MASK if _is_private_name(before) else self.value(each, depth + 1)
                for before, each in zip(["", *items], items, strict=False)
            ]
        if isinstance(value, int) and masked(str(value)) == MASK:
            return MASK
        return self._text(value) if isinstance(value, str) else value

    def _text(self, text: str) -> str:
        self._room -= len(text)
        return masked(text)


def _names_a_private_field(value: object) -> bool:
    """True for the name in {"name": "X-Api-Key", "value": "…"}, and for ["body", "password"]."""
    path = value[:MAX_ITEMS] if isinstance(value, list) else [value]
    return any(map(_is_private_name, path))


def _is_private_name(value: object) -> bool:
    """A value with a space is taken for a sentence, which may just mention a private field."""
    return _is_private(value) and " " not in str(value)


def _is_private(name: object) -> bool:
    patterns = names.CREDENTIAL, names.PERSONAL
    return isinstance(name, str) and any(each.search(name[:LONGEST_NAME]) for each in patterns)
