"""What the watchdog last found, for `sluice status`. It changes nothing."""

from attrs import frozen

from sluice.ports import Store
from sluice.watchdog.state import queue_record


@frozen
class Status:
    problem: str | None
    """One of `dead`, `stuck`, `growing` and `unreadable`, or None for a healthy queue."""
    since: float | None


def read(store: Store, queue_arn: str) -> Status:
    state = queue_record(store, queue_arn).get()
    kind, since = (state.problem.kind, state.problem.since) if state.problem else (None, None)
    return Status("unreadable" if state.unreadable_since else kind, since)
