"""Counts what has been used of each quota, so that no window of its length holds more than it.

An API may count in fixed or in rolling windows, and a limit on every window satisfies both. Use is
added up in 60 time slices to a period, which keeps the shared item small. A slice counts until a
whole period has passed since its end.
"""

import math
from collections.abc import Iterator, Mapping

from attrs import Factory, evolve, frozen

from sluice.processor.rates import Limit, Rate

SLICES = 60
DIGITS = 9  # Sums of costs are rounded, so that 0.1 and 0.2 fit in 0.3.


@frozen
class Usage:
    first: int = 0
    """The number of the oldest slice, counted from the epoch."""
    amounts: dict[int, int | float] = Factory(dict)
    """What was used in each slice, by its distance from the oldest."""


@frozen
class Charge:
    """What one call takes from one quota."""

    key: str
    """It leaves out the quota's amount, so that the count carries on if the amount is changed."""
    quota: Limit
    amount: float


def charges(rate: Rate, cost_rate: Rate, cost: float) -> Iterator[Charge]:
    for quota in rate.quotas:
        yield Charge(f"calls/{quota.period:g}", quota, 1)
    for quota in cost_rate.quotas:
        yield Charge(f"cost/{quota.period:g}", quota, min(cost, quota.amount))


def fits_at(usages: Mapping[str, Usage], charge: Charge) -> float:
    """The time from which the charge fits. Turns that are reserved for later count as used."""
    total = charge.amount
    if total:
        for number, amount in sorted(_slices(usages, charge).items(), reverse=True):
            if round(total := total + amount, DIGITS) > charge.quota.amount:
                return _expiry(number, charge.quota)
    return 0.0


def seconds_for(usages: Mapping[str, Usage], charge: Charge, calls: int, now: float) -> float:
    """Estimates when the last of so many calls fits, if each is made as soon as it does."""
    quota, total = charge.quota, calls * charge.amount
    refills = max(math.ceil(total / quota.amount) - 1, 0)
    first = fits_at(usages, evolve(charge, amount=total - refills * quota.amount))
    return max(first - now, 0) + refills * (quota.period + quota.period / SLICES)


def spend(usages: Mapping[str, Usage], charge: Charge, at: float, now: float) -> Usage:
    """A negative charge gives back a turn that was reserved for `at`, and not used."""
    slices, number = _slices(usages, charge), math.floor(at * SLICES / charge.quota.period)
    total = round(slices.get(number, 0) + charge.amount, DIGITS)
    slices[number] = int(total) if total == int(total) else total
    kept = {n: used for n, used in slices.items() if used > 0 and _expiry(n, charge.quota) > now}
    first = min(kept, default=0)
    return Usage(first, {n - first: used for n, used in kept.items()})


def _slices(usages: Mapping[str, Usage], charge: Charge) -> dict[int, float]:
    usage = usages.get(charge.key, Usage())
    return {usage.first + offset: amount for offset, amount in usage.amounts.items()}


def _expiry(number: int, quota: Limit) -> float:
    return (number + 1) * quota.period / SLICES + quota.period + quota.margin
