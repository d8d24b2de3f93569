import math
import re
from fnmatch import fnmatchcase

from attrs import evolve, frozen

from sluice.settings import Reader, duration, setting, split_list

# A rate-limited consumer may delete nothing for this many call intervals and still be healthy. A
# failed call uses up an interval, and a deferred job may come back well after its turn.
IDLE_INTERVALS = 4

_DURATION = duration("1s", "7d")


@frozen
class PerQueueDuration:
    """A number of seconds, with exceptions for the queues whose names match a pattern."""

    default: float
    by_pattern: tuple[tuple[str, float], ...] = ()

    def for_queue(self, queue_name: str) -> float:
        matches = (seconds for glob, seconds in self.by_pattern if fnmatchcase(queue_name, glob))
        return next(matches, self.default)


def threshold(default: str, *, description: str) -> PerQueueDuration:
    def read(text: str) -> PerQueueDuration:
        defaults, by_pattern = [], []
        for entry in split_list(text):
            # A queue may be given by its ARN or URL. Both end with its name.
            *queue, value = re.split(r"\s*[:=/]\s*", entry)
            seconds = math.inf if value.lower() in ("off", "never") else _DURATION.read(value)
            if queue:
                by_pattern.append((queue[-1], seconds))
            else:
                defaults.append(seconds)
        if len(defaults) > 1:
            raise ValueError(text)
        seconds = defaults[0] if defaults else _DURATION.read(default)
        return PerQueueDuration(seconds, tuple(by_pattern))

    allowed = (
        "a duration from 1s to 7d, or off, with optional exceptions by queue name, such as "
        "10m, orders=1h, test-*=off"
    )
    return setting(Reader(read, allowed), default, description=description)


@frozen
class Thresholds:
    """The seconds after which one queue has each problem. A check that is off has infinity."""

    dead: float
    stuck: float
    growing: float

    def with_call_interval(self, seconds: float) -> "Thresholds":
        return evolve(self, stuck=self.stuck + IDLE_INTERVALS * seconds)


@frozen
class Settings:
    dead_after: PerQueueDuration = threshold(
        "10m", description="Notify when messages have waited this long with none in flight"
    )
    stuck_after: PerQueueDuration = threshold(
        "30m", description="Notify when no message of a backlog has been deleted for this long"
    )
    growing_after: PerQueueDuration = threshold(
        "30m", description="Notify when a queue's backlog has kept growing for this long"
    )

    def for_queue(self, queue_name: str) -> Thresholds:
        durations = self.dead_after, self.stuck_after, self.growing_after
        return Thresholds(*(each.for_queue(queue_name) for each in durations))
