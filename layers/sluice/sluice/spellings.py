"""The forms in which text is compared by a search. Case and JSON's escapes do not matter."""

import json
import re
import unicodedata
from collections.abc import Iterator

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def spellings(text: str) -> Iterator[str]:
    """Stored search filters are made from these, so a change needs a new field for the filter."""
    yield folded(text)
    if "\\" in text:
        yield folded(_ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))
