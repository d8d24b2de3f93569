"""The state of deliveries, for `sluice status` and the watchdog. It changes nothing."""

from attrs import frozen

from sluice.jobs.outcomes import MAX_EXCERPT
from sluice.masking import masked_text
from sluice.ports import Store
from sluice.processor.limits import pause, turns
from sluice.processor.limits.turns import LAPSES_AFTER, Limits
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
    blocking_job: BlockingJob | None = None


def read(store: Store, now: float) -> Status:
    limits = read_limits(store, now)
    breaker = limits.breaker
    return Status(
        masked_text(breaker.cause, MAX_EXCERPT) if breaker.is_open else None,
        max(limits.pause.until - now, 0.0),
        breaker.succeeded_at or None,
        _blocking_job(limits, now),
    )


def ending_of_incident(store: Store, now: float) -> str | None:
    """Returns the text with which the incident about the API can be resolved, if it is over."""
    limits = read_limits(store, now)
    return how_it_ended(limits, now) if turns.is_healthy(limits, now) else None


def how_it_ended(limits: Limits, now: float) -> str:
    if max(limits.breaker.succeeded_at, limits.pause.resumed_at) > now - LAPSES_AFTER:
        return ""
    return "No job has been sent for an hour, so Sluice does not know whether the API is back."


def _blocking_job(limits: Limits, now: float) -> BlockingJob | None:
    if limits.breaker.failed_jobs:
        job, cause = limits.breaker.failed_jobs[-1], limits.breaker.cause
    elif limits.pause.throttled_since and pause.is_long(limits.pause, now):
        job, cause = limits.pause.paused_by, limits.pause.cause
    else:
        return None
    return BlockingJob(job, masked_text(cause, MAX_EXCERPT), job == limits.job_to_skip)
