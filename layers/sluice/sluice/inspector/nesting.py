"""Reads the upper levels of a JSON body, however deeply the rest is nested.

Python's parser gives up at a depth that depends on its version and on the caller's stack. A letter
must be read the same way in Lambda and on a laptop, and grouping needs only the upper levels.
"""

import re
from typing import Any

from sluice.documents import as_json

MAX_DEPTH = 100

# The pattern is possessive and matches from any position, so a scan takes linear time.
_TO_NEXT_BRACKET = re.compile(
    r'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.?)*+"?)*+(?:(?P<opens>[\[{])|(?P<closes>[\]}])|\Z)', re.DOTALL
)


def shallow_json(text: str) -> Any:
    """Returns the parsed text, or None if it is not JSON."""
    return as_json(without_deep_values(text))


def without_deep_values(text: str) -> str:
    """Replaces each value deeper than MAX_DEPTH with a 0, padded so that no offset changes."""
    # Most long letters are lists of objects. An object that follows another is no deeper than it.
    siblings = text.count("},{") + text.count("}, {")
    if text.count("[") + text.count("{") - siblings <= MAX_DEPTH:
        return text
    pieces, depth, copied_to, deep_from = [], 0, 0, 0
    for found in _TO_NEXT_BRACKET.finditer(text):
        if found.lastgroup == "opens":
            if depth == MAX_DEPTH:
                deep_from = found.end() - 1
            depth += 1
        elif found.lastgroup == "closes":
            depth -= 1
            if depth == MAX_DEPTH:
                pieces += [text[copied_to:deep_from], "0".ljust(found.end() - deep_from)]
                copied_to = found.end()
    return "".join([*pieces, text[copied_to:]])
