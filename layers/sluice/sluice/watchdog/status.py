"""What the watchdog last found, for `sluice status`. It changes nothing."""

from attrs import frozen

from sluice.ports import Store
from sluice.records import Record
from sluice.watchdog.run import Watch


@frozen
class Status:
    problem: str | None
    """Such as `dead` or `unreadable`. It is None for a healthy queue."""
    since: float | None


def read(store: Store, queue_arn: str) -> Status:
    watch = Record(store, f"queue#{queue_arn}", Watch).get()
    trouble = watch.trouble
    problem = "unreadable" if watch.blind_since else trouble.kind if trouble else None
    return Status(problem, trouble.since if trouble else None)
