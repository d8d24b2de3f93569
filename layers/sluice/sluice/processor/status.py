"""The state of deliveries, for `sluice status` and the watchdog. It changes nothing."""

from attrs import frozen

from sluice.ports import Store
from sluice.processor import gate
from sluice.records import Record


@frozen
class Status:
    outage: str | None
    """The latest failure, masked, while the circuit breaker is open."""
    paused_for: float
    """The seconds that are left of a pause that the API asked for."""
    last_delivery_at: float | None


def read(store: Store, now: float) -> Status:
    shared = Record(store, gate.KEY, gate.Shared).get()
    health = shared.health
    outage = health.masked_cause if health.is_down else None
    return Status(outage, max(shared.pace.closed_until - now, 0.0), health.worked_at or None)
