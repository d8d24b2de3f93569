"""Takes a JSON object apart and puts it together as text, so that numbers keep their digits."""

import json
import re
from collections.abc import Iterable

_DECODER = json.JSONDecoder(parse_int=str)
_PUNCTUATION = re.compile(r"[\s,:]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Json(str):
    """Text that is JSON already, and so needs no quotes."""


def split(text: str) -> list[tuple[str, str]]:
    """Returns each name with its value's JSON. `text` must be a valid object."""
    parts, at = [], text.index("{") + 1
    while (gap := _PUNCTUATION.match(text, at)) and text[gap.end()] != "}":
        at = _DECODER.raw_decode(text, gap.end())[1]
        parts.append(text[gap.end() : at])
    return list(zip(map(json.loads, parts[::2]), parts[1::2], strict=True))


def join(members: Iterable[tuple[str, str]]) -> str:
    return "{" + ", ".join(f"{quoted(name)}: {value}" for name, value in members) + "}"


def quoted(text: str) -> str:
    """Half of a surrogate pair cannot be written as UTF-8, so it stays escaped."""
    if isinstance(text, Json):
        return text
    return json.dumps(text, ensure_ascii=bool(_SURROGATE.search(text)))
