"""Whether a text holds the value that a person typed. Case and JSON's escapes do not matter."""

import json
import re
import unicodedata
from collections.abc import Callable

from sluice.ports import SluiceError

Matcher = Callable[[str], bool]

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_RUNS = ("[0-9]", "[a-z]")  # Only ASCII, as many other scripts put no space between words.


def matcher(typed: str, *, is_partial: bool = False) -> Matcher:
    """Unless `is_partial`, 1234 is found in ORD-1234 and ORD1234, but not in 12345."""
    if not (value := _folded(typed.strip())):
        raise SluiceError("Give a value to look for, such as an order number.")
    runs = () if is_partial else _RUNS
    before = "".join(f"(?<!{run})" for run in runs if re.match(run, value[0]))
    after = "".join(f"(?!{run})" for run in runs if re.match(run, value[-1]))
    pattern = re.compile(before + re.escape(value) + after)

    def holds(text: str) -> bool:
        return value in (folded := _folded(text)) and bool(pattern.search(folded))

    return lambda text: holds(text) or ("\\" in text and holds(_unescaped(text)))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)
