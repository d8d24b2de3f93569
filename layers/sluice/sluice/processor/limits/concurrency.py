"""The concurrency slots: a semaphore that limits the calls in flight.

An instance holds one slot at most. A slot is a lease, so one that a killed instance held expires.

A free slot goes to whichever instance asks first, which is usually the one that has just released
it. So an instance that has waited long joins a line, and the line goes first.
"""

from itertools import takewhile
from typing import Annotated

from attrs import Factory, evolve, frozen

from sluice.records import ONLY_IF_SET, stored_as

LEASE_MARGIN = 15.0  # An instance keeps its slot between two of its calls.
JOINS_LINE_AFTER = 15.0  # Most waits are shorter, and then need no write.
PLACE_LASTS = 45.0  # It is renewed after half of that, and a waiter sleeps for less.


@frozen
class Waiter:
    instance: str
    until: float


@frozen
class Slots:
    leases: Annotated[dict[str, float], stored_as("seats")] = Factory(dict)
    """When each instance's lease expires."""
    waiters: Annotated[tuple[Waiter, ...], ONLY_IF_SET] = ()


def is_available(slots: Slots, instance: str, limit: int, now: float) -> bool:
    ahead = takewhile(lambda each: each.instance != instance, _waiting(slots, now))
    promised = 0 if slots.leases.get(instance, 0) > now else len(list(ahead))
    return len(_held_by_others(slots, instance, now)) + promised < limit


def wait(slots: Slots, instance: str, since: float, now: float) -> Slots:
    """For an instance that has been refused a slot."""
    line = {each.instance: each for each in _waiting(slots, now)}
    is_fresh = instance in line and line[instance].until - now > PLACE_LASTS / 2
    if is_fresh or now - since < JOINS_LINE_AFTER:
        return slots
    line[instance] = Waiter(instance, now + PLACE_LASTS)
    return evolve(slots, waiters=tuple(line.values()))


def acquire(slots: Slots, instance: str, call_ends_by: float, now: float) -> Slots:
    others = _without(slots, instance, now)
    return evolve(others, leases=others.leases | {instance: call_ends_by + LEASE_MARGIN})


def release(slots: Slots, instance: str, now: float) -> Slots:
    is_known = instance in slots.leases or any(w.instance == instance for w in slots.waiters)
    return _without(slots, instance, now) if is_known else slots


def _without(slots: Slots, instance: str, now: float) -> Slots:
    waiters = tuple(each for each in _waiting(slots, now) if each.instance != instance)
    return Slots(_held_by_others(slots, instance, now), waiters)


def _waiting(slots: Slots, now: float) -> list[Waiter]:
    return [each for each in slots.waiters if each.until > now]


def _held_by_others(slots: Slots, instance: str, now: float) -> dict[str, float]:
    return {other: end for other, end in slots.leases.items() if other != instance and end > now}
