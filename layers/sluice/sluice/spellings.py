"""The forms in which text is compared by a search. Case and JSON's escapes do not matter."""

import json
import re
import unicodedata
from collections.abc import Iterator

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
# Normalising takes quadratic time in a run of combining marks, so a long run is done in pieces.
_MARKS = re.compile(r"([^\w\s\0-\x7f]{64})")
MAX_ESCAPINGS = 3  # JSON is often sent as a string inside other JSON.


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(unicodedata.normalize("NFC", each) for each in _MARKS.split(text.casefold()))


def spellings(text: str) -> Iterator[str]:
    """Stored search filters are made from these, so a change needs a new field for the filter."""
    yield folded(text)
    for _ in range(MAX_ESCAPINGS):
        if "\\" not in text:
            return
        yield folded(text := _ESCAPES.sub(_unescaped, text))


def _unescaped(escapes: re.Match[str]) -> str:
    return '"' if escapes[0] == '\\"' else str(json.loads(f'"{escapes[0]}"'))
