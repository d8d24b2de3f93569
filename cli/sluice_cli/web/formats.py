"""The templates' filters. All other text is escaped by Jinja, and then passes through `visible`."""

import re
import time
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from sluice import arns
from sluice.notices import moment, span
from sluice_cli.terminal import counted
from sluice_cli.upload_text import iso

# Control characters, those that reverse the text around them, and halves of surrogate pairs.
_UNSEEN = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]",
)
_STRING, _BARE = r'"(?:[^"\\]++|\\.)*+"?', r'[^\s"{}\[\],:]'
_JSON_TOKEN = re.compile(rf"{_STRING}|\{{\s*+\}}|\[\s*+\]|{_BARE}++|\S")
_JSON_START = re.compile(r'\s*(?:\{\s*"|\[\s*[\[{"])')
MAX_INDENT = 20


def visible(value: object) -> object:
    """Spells out the characters with which a text could pass for another."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], value)
    return value


def exact(text: str) -> Markup:
    """For a form's field, which must send back what it was given."""
    return escape(text.encode(errors="backslashreplace").decode())


def prose(text: str) -> Markup:
    """Shows the words between backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(visible(text)))))


def indented(text: str) -> str:
    """Lays out JSON, even if it was cut short. Parsing it would respell its numbers and escapes."""
    if not _is_json_like(text):
        return text
    pieces, depth = [], 0
    for token in _JSON_TOKEN.findall(text):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        line = "\n" + "  " * min(depth, MAX_INDENT)
        if token in ("{", "[", ","):
            pieces += [token, line]
        elif token in ("}", "]"):
            pieces += [line, token]
        else:
            pieces += [token, " " * (token == ":")]
    return "".join(pieces)


def _is_json_like(text: str) -> bool:
    """Words outside quotes would lose the spaces between them."""
    bare = re.sub(_STRING, "x", text)
    return bool(_JSON_START.match(text)) and not re.search(rf"{_BARE}\s++{_BARE}", bare)


def ago(at: float) -> Markup:
    seconds = time.time() - at
    words = f"{span(seconds)} ago" if seconds > 0 else f"in {span(-seconds)}"
    words = "just now" if -2 < seconds < 60 else words
    return Markup('<time datetime="{}" title="{}">{}</time>').format(iso(at), moment(at), words)


FILTERS: dict[str, Callable[..., Any]] = {
    "ago": ago,
    "counted": counted,
    "exact": exact,
    "indented": indented,
    "moment": moment,
    "name_of": arns.name_of,
    "number": "{:,}".format,
    "prose": prose,
    "sentence": lambda text: text[:1].upper() + text[1:],
    "span": span,
}
