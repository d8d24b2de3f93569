"""What an operator can change by command."""

from attrs import evolve

from sluice.ports import Store
from sluice.processor.limits import pause
from sluice.processor.state import change_limits


def resume(store: Store, now: float) -> float:
    """Ends every wait that the API asked for. Returns the seconds that were left of the pause."""
    before = change_limits(store, lambda old: evolve(old, pause=pause.resume(old.pause, now)))
    return max(before.pause.until - now, 0.0)


def skip(store: Store, message_id: str) -> None:
    """Marks the job that `status.read(...).blocking_job` names.

    The job is dead-lettered when it next comes back, which takes 30 minutes at most.
    """
    change_limits(store, lambda old: evolve(old, job_to_skip=message_id))
