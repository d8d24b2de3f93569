"""The state of deliveries, for the command line. It changes nothing."""

from attrs import frozen

from sluice.jobs.outcomes import MAX_EXCERPT
from sluice.masking import masked_text
from sluice.ports import Store
from sluice.processor.limits import pause
from sluice.processor.limits.turns import Limits
from sluice.processor.state import read_limits


@frozen
class BlockingJob:
    """The job that failed or was throttled last. On a FIFO queue, it holds its message group."""

    message_id: str
    failure: str
    """Its latest failure, masked."""
    will_be_skipped: bool


@frozen
class Status:
    outage: str | None
    """The latest failure, masked, while the circuit breaker is open."""
    paused_for: float
    """The seconds that are left of a pause that the API asked for."""
    last_delivery_at: float | None
    blocking_job: BlockingJob | None


def read(store: Store, now: float) -> Status:
    limits = read_limits(store)
    breaker = limits.breaker
    return Status(
        masked_text(breaker.cause, MAX_EXCERPT) if breaker.is_open else None,
        pause.seconds_left(limits.pause, now),
        breaker.succeeded_at or None,
        _blocking_job(limits, now),
    )


def _blocking_job(limits: Limits, now: float) -> BlockingJob | None:
    if limits.breaker.failed_jobs:
        job, cause = limits.breaker.failed_jobs[-1], limits.breaker.cause
    elif limits.pause.throttled_since and pause.is_long(limits.pause, now):
        job, cause = limits.pause.paused_by, limits.pause.cause
    else:
        return None
    return BlockingJob(job, masked_text(cause, MAX_EXCERPT), job == limits.job_to_skip)
