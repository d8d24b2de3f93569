import re
from itertools import pairwise

from attrs import frozen

from sluice.settings import Reader, duration, setting, split_list

Steps = tuple[tuple[int, int], ...]
"""Backlogs, each with its workers, in rising order."""


def _steps(text: str) -> Steps:
    steps = []
    for entry in split_list(text.replace(";", ",")):
        # A leading zero is the rest of a number that was written with a thousands comma.
        if not (found := re.fullmatch(r"(0|[1-9][\d_]*) *(k?) *[:=] *(\d+)", entry.lower())):
            raise ValueError(entry)
        steps.append((int(found[1]) * (1000 if found[2] else 1), int(found[3])))
    steps.sort()
    if not steps or any(a[0] == b[0] or a[1] > b[1] for a, b in pairwise(steps)):
        raise ValueError(text)
    return tuple(steps)


STEPS = Reader(
    _steps,
    "backlogs with their workers, such as 0:1, 10000:4, 20000:8, with no thousands commas, and "
    "never fewer workers for a larger backlog",
)


@frozen
class Settings:
    steps: Steps = setting(STEPS, description="Backlogs, and the workers for each")
    release_after: float = setting(
        duration("0s", "1d"), "5m", description="How long the queue must be empty"
    )
    hold_alert_after: float = setting(
        duration("1s", "7d"), "1h", description="How long a trickle may hold the group"
    )
