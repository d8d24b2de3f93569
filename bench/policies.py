"""Models of Auto Scaling's own policies. Each is asked once a minute for the group's size.

Target tracking follows AWS's guide, "Scaling policy based on Amazon SQS": its metric is the waiting
messages for each instance in service, and it resizes in proportion, rounding up. It does not scale
in while instances warm up. The guide does not give the periods of its two alarms or the lower
threshold, so those are the ones that users report.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sluice.scaler.settings import Steps
from sluice.scaler.sizing import workers_for

HIGH_MINUTES, LOW_MINUTES = 3, 15
LOW_SHARE = 0.9  # Of the target. Reports range from 0.7 to 0.9.
EMPTY_MINUTES = 5  # The same as the scaler's `release_after`.


@dataclass(frozen=True)
class Sample:
    waiting: int
    in_flight: int
    in_service: int


Policy = Callable[[Sequence[Sample], int], int]
"""Takes a sample for each minute so far, and the desired size. Returns the new size."""


def published(samples: Sequence[Sample], minutes: int) -> Sequence[Sample]:
    """An alarm sees a minute only once it is over."""
    return samples[-minutes - 1 : -1]


def target_tracking(target: int, *, scales_in: bool = True) -> Policy:
    def policy(samples: Sequence[Sample], desired: int) -> int:
        metric = [each.waiting / each.in_service for each in published(samples, LOW_MINUTES)]
        needed = math.ceil(samples[-2].waiting / target)
        if min(metric[-HIGH_MINUTES:]) > target:
            return max(desired, needed)
        is_warm = samples[-1].in_service == desired
        if scales_in and is_warm and max(metric) < LOW_SHARE * target:
            return min(desired, needed)
        return desired

    return policy


def held_until_empty(target: int) -> Policy:
    """Target tracking with `DisableScaleIn`, and a second policy on an alarm for an empty queue."""
    scale_out = target_tracking(target, scales_in=False)

    def policy(samples: Sequence[Sample], desired: int) -> int:
        is_busy = any(each.waiting or each.in_flight for each in published(samples, EMPTY_MINUTES))
        return scale_out(samples, desired) if is_busy else 1

    return policy


def exact_steps(steps: Steps) -> Policy:
    return lambda samples, desired: workers_for(samples[-2].waiting, steps)


def additive_steps(steps: Steps) -> Policy:
    """While the alarm is raised it adds its step, counting the instances that still boot."""

    def policy(samples: Sequence[Sample], desired: int) -> int:
        waiting = samples[-2].waiting
        if (step := workers_for(waiting, steps)) > 1:
            return max(desired, samples[-1].in_service + step)
        return desired if waiting else 1

    return policy
