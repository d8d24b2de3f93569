"""Whether a text holds the value that a person typed. Case and JSON's escapes do not matter."""

import re
from collections.abc import Callable

from sluice.ports import SluiceError
from sluice.signatures import UUID
from sluice.spellings import folded, spellings

Matcher = Callable[[str], bool]

_RUNS = ("[0-9]", "[a-z]")  # Only ASCII, as many other scripts put no space between words.
RANDOM_ID = re.compile(rf"(?<![0-9a-z])(?:[0-9a-f]{{16,}}|{UUID})(?![0-9a-z])")
"""A digest or a UUID, in lower case."""


def could_be_chance(value: str) -> bool:
    """Whether a value is so short that many random ids hold it."""
    return len(value) < 8


def matcher(typed: str, *, is_partial: bool = False) -> Matcher:
    """Unless `is_partial`, 1234 is found in ORD-1234 and ORD1234, but not in 12345 or a UUID."""
    if not (value := folded(typed.strip())):
        raise SluiceError("Give a value to look for, such as an order number.")
    runs = () if is_partial else _RUNS
    before = "".join(f"(?<!{run})" for run in runs if re.match(run, value[0]))
    after = "".join(f"(?!{run})" for run in runs if re.match(run, value[-1]))
    pattern = re.compile(before + re.escape(value) + after)
    skips_ids = not is_partial and could_be_chance(value)

    def is_in(text: str) -> bool:
        return bool(pattern.search(RANDOM_ID.sub(" ", text) if skips_ids else text))

    return lambda text: any(value in each and is_in(each) for each in spellings(text))
