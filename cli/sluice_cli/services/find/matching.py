"""Whether a text holds the value that a person typed. Case and JSON's escapes do not matter."""

import re
from collections.abc import Callable

from sluice.ports import SluiceError
from sluice.spellings import folded, spellings

Matcher = Callable[[str], bool]

_RUNS = ("[0-9]", "[a-z]")  # Only ASCII, as many other scripts put no space between words.


def matcher(typed: str, *, is_partial: bool = False) -> Matcher:
    """Unless `is_partial`, 1234 is found in ORD-1234 and ORD1234, but not in 12345."""
    if not (value := folded(typed.strip())):
        raise SluiceError("Give a value to look for, such as an order number.")
    runs = () if is_partial else _RUNS
    before = "".join(f"(?<!{run})" for run in runs if re.match(run, value[0]))
    after = "".join(f"(?!{run})" for run in runs if re.match(run, value[-1]))
    pattern = re.compile(before + re.escape(value) + after)
    return lambda text: any(value in each and pattern.search(each) for each in spellings(text))
