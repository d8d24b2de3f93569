"""The samples of a queue's depth since it was last empty."""

import math
from typing import Annotated

from attrs import astuple, frozen

from sluice.ports import Depth
from sluice.records import stored_as
from sluice.watchdog.settings import Thresholds

# After a longer gap between two samples, the history starts again: anything may have happened.
MAX_GAP = 600.0
# Older samples are kept further apart, by at least their age divided by this number. A week then
# needs only a few hundred samples.
DOWNSAMPLING = 60


@frozen
class Sample:
    at: float
    visible: int
    in_flight: int

    @property
    def backlog(self) -> int:
        return self.visible + self.in_flight


@frozen
class History:
    samples: tuple[Sample, ...] = ()
    backlog_since: float | None = None
    """Since this time, every sample has had a message, visible or in flight."""
    waiting_since: float | None = None
    """Since this time, every sample has had a visible message."""
    unconsumed_since: Annotated[float | None, stored_as("unattended_since")] = None
    """Since this time, every sample has had a visible message and none in flight."""

    def window(self, since: float | None, seconds: float) -> list[Sample]:
        """The latest samples that span `seconds`, or none if `since` is more recent than that."""
        if since is None or self.samples[-1].at - since < seconds:
            return []
        within = [each for each in self.samples if each.at >= since]
        start = self.samples[-1].at - seconds
        return within[max(sum(each.at <= start for each in within) - 1, 0) :]


def add_sample(history: History, depth: Depth, now: float, thresholds: Thresholds) -> History:
    latest = history.samples[-1].at if history.samples else -math.inf
    if now <= latest:  # A later run has already stored its sample.
        return history
    if not depth.total:
        return History()
    if now - latest > MAX_GAP:
        history = History()

    def streak(since: float | None, continues: bool) -> float | None:
        return (now if since is None else since) if continues else None

    max_age = max((each for each in astuple(thresholds) if each < math.inf), default=0)
    kept = [Sample(now, depth.visible, depth.in_flight)]
    for sample in reversed(history.samples):
        is_needed = now - kept[-1].at <= max_age
        if is_needed and kept[-1].at - sample.at >= (now - sample.at) / DOWNSAMPLING:
            kept.append(sample)
    return History(
        tuple(reversed(kept)),
        streak(history.backlog_since, True),
        streak(history.waiting_since, depth.visible > 0),
        streak(history.unconsumed_since, depth.visible > 0 and not depth.in_flight),
    )
