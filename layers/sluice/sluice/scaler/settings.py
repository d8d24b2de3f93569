import re
from itertools import pairwise

from attrs import frozen

from sluice.settings import Reader, duration, setting, split_list

Steps = tuple[tuple[int, int], ...]
"""Pairs of a backlog and the number of workers for it, in rising order."""


def _steps(text: str) -> Steps:
    steps = []
    for entry in split_list(text.replace(";", ",")):
        # A leading zero is refused, because "10,000:4" has just been split at its comma.
        if not (found := re.fullmatch(r"(0|[1-9][\d_]*) *(k?) *[:=] *(\d+)", entry.lower())):
            raise ValueError(entry)
        steps.append((int(found[1]) * (1000 if found[2] else 1), int(found[3])))
    steps.sort()
    if not steps or any(a[0] == b[0] or a[1] > b[1] for a, b in pairwise(steps)):
        raise ValueError(text)
    return tuple(steps)


STEPS = Reader(
    _steps,
    "a list of backlog:workers pairs, such as 0:1, 10000:4, 20000:8, with no thousands commas and "
    "never fewer workers for a larger backlog",
)


@frozen
class Settings:
    steps: Steps = setting(
        STEPS, description="The number of workers for each size of backlog, such as 0:1, 10000:4"
    )
    release_after: float = setting(
        duration("0s", "1d"),
        "5m",
        description="How long the queue must stay empty before the group scales in",
    )
    hold_alert_after: float = setting(
        duration("1s", "7d"),
        "1h",
        description="Warn when a few messages have kept the group from scaling in for this long",
    )
