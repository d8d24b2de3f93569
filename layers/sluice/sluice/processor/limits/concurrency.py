"""The concurrency slots: a semaphore that limits the calls in flight.

An instance holds one slot at most. A slot is a lease, so one that a killed instance held expires.
"""

from typing import Annotated

from attrs import Factory, frozen

from sluice.records import stored_as

LEASE_MARGIN = 15.0  # An instance keeps its slot between two of its calls.


@frozen
class Slots:
    leases: Annotated[dict[str, float], stored_as("seats")] = Factory(dict)
    """When each instance's lease expires."""


def is_available(slots: Slots, instance: str, limit: int, now: float) -> bool:
    return len(_held_by_others(slots, instance, now)) < limit


def acquire(slots: Slots, instance: str, call_ends_by: float, now: float) -> Slots:
    return Slots(_held_by_others(slots, instance, now) | {instance: call_ends_by + LEASE_MARGIN})


def release(slots: Slots, instance: str, now: float) -> Slots:
    return Slots(_held_by_others(slots, instance, now)) if instance in slots.leases else slots


def _held_by_others(slots: Slots, instance: str, now: float) -> dict[str, float]:
    return {other: end for other, end in slots.leases.items() if other != instance and end > now}
