"""Undoes the escapes of JSON, URLs and HTML, and remembers where each character came from."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

MAX_LAYERS = 4  # This is enough for a URL in a URL, in JSON in JSON.

_ESCAPE = re.compile(
    r"(?P<json>\\ud[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|\\u[\da-f]{4}|\\(?-i:[\"/\\nrt]))"
    r"|(?P<python>\\x[\da-f]{2}|\\')"
    r"|(?P<url>%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3})"
    r"|(?P<html>&#?\w{1,10};)",
    re.IGNORECASE | re.ASCII,
)


def decodings(text: str) -> Iterator[tuple[str, Sequence[int]]]:
    """Yields the text as it is, and then again after each layer of escapes is decoded.

    Each decoding comes with the offset in `text` of each of its characters, and of its end.
    """
    offsets: Sequence[int] = range(len(text) + 1)
    yield text, offsets
    for _ in range(MAX_LAYERS):
        pieces, places, done = [], list[int](), 0
        for found in _ESCAPE.finditer(text):
            plain = _plain(found)
            pieces += [text[done : found.start()], plain]
            places += [*offsets[done : found.start()], *[offsets[found.start()]] * len(plain)]
            done = found.end()
        if (shorter := "".join(pieces) + text[done:]) == text:
            return
        text, offsets = shorter, [*places, *offsets[done:]]
        yield text, offsets


def _plain(found: re.Match[str]) -> str:
    match found.lastgroup:
        case "json":
            return str(json.loads(f'"{found[0].lower()}"'))
        case "python":
            return chr(int(found[0][2:], 16)) if found[0][2:] else "'"
        case "url":
            return unquote(found[0])
    return html.unescape(found[0])
