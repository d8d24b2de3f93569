"""Text that may or may not be JSON."""

import json
from contextlib import suppress
from typing import Any


def as_json(text: str) -> Any:
    """Returns the parsed value, or None if the text is not JSON."""
    with suppress(RecursionError, ValueError):
        return json.loads(text)
    return None
