import math
import re
from fnmatch import fnmatchcase

from attrs import evolve, frozen

from sluice.settings import Reader, duration, setting, split_list

# A paced consumer deletes one message in each interval at best. A call that fails spends an
# interval too, and a job that was put off may come back well after its turn.
IDLE_INTERVALS = 4

_DURATION = duration("1s", "7d")


@frozen
class Threshold:
    usual: float
    by_queue: tuple[tuple[str, float], ...] = ()

    def of(self, queue_name: str) -> float:
        """Infinite if it is off."""
        own = (seconds for glob, seconds in self.by_queue if fnmatchcase(queue_name, glob))
        return next(own, self.usual)


def threshold(default: str, *, description: str) -> Threshold:
    def read(text: str) -> Threshold:
        usual, by_queue = [], []
        for entry in split_list(text):
            # The name may be an ARN or a URL, whose last part is enough.
            *before, value = re.split(r"\s*[:=/]\s*", entry)
            seconds = math.inf if value.lower() in ("off", "never") else _DURATION.read(value)
            if before:
                by_queue.append((before[-1], seconds))
            else:
                usual.append(seconds)
        if len(usual) > 1:
            raise ValueError(text)
        return Threshold(usual[0] if usual else _DURATION.read(default), tuple(by_queue))

    allowed = (
        "a duration from 1s to 7d or off, and any for single queues: 10m, orders=1h, test-*=off"
    )
    return setting(Reader(read, allowed), default, description=description)


@frozen
class Limits:
    dead: float
    stuck: float
    growing: float

    def at_pace(self, call_interval: float) -> "Limits":
        return evolve(self, stuck=self.stuck + IDLE_INTERVALS * call_interval)


@frozen
class Settings:
    dead_after: Threshold = threshold(
        "10m", description="How long messages may wait with none in flight"
    )
    stuck_after: Threshold = threshold(
        "30m", description="How long a backlog may stand with no delete"
    )
    growing_after: Threshold = threshold("30m", description="How long a backlog may grow")

    def of(self, queue_name: str) -> Limits:
        thresholds = self.dead_after, self.stuck_after, self.growing_after
        return Limits(*(each.of(queue_name) for each in thresholds))
