"""The state of deliveries, for the command line and the watchdog. It changes nothing."""

import math

from attrs import Factory, frozen

from sluice.jobs.outcomes import MAX_DEFERRAL, MAX_EXCERPT
from sluice.masking import masked_text
from sluice.ports import Store
from sluice.processor.limits import pause, quotas, slowdown
from sluice.processor.limits.turns import AverageCall, Limits, QuotaWait
from sluice.processor.rates import Rate, seconds_for
from sluice.processor.settings import Settings
from sluice.processor.state import read_limits

# After a quota is back, the jobs must come back too, and their deletes must show in CloudWatch.
TIME_TO_RESTART = MAX_DEFERRAL + 600


@frozen
class BlockingJob:
    """The job that failed or was throttled last. On a FIFO queue, it holds its message group."""

    message_id: str
    failure: str
    """Its latest failure, masked."""
    will_be_skipped: bool


@frozen
class Capacity:
    """How fast the limits and the API let calls be made."""

    rate: Rate
    cost_rate: Rate
    concurrency: int
    average_call: AverageCall
    starts_in: float = 0.0
    """The seconds until the next call may be made."""
    usage: dict[str, quotas.Usage] = Factory(dict)
    now: float = 0.0

    def seconds_for(self, calls: int) -> float:
        """The least time that so many calls need from now."""
        call = self.average_call
        for_limits = seconds_for(calls, calls * call.cost, self.rate, self.cost_rate)
        for_answers = math.ceil(calls / self.concurrency) * call.seconds
        charges = quotas.charges(self.rate, self.cost_rate, call.cost)
        for_quotas = (quotas.seconds_for(self.usage, each, calls, self.now) for each in charges)
        return max([self.starts_in + max(for_limits, for_answers), *for_quotas]) if calls else 0.0


@frozen
class Status:
    outage: str | None
    """The latest failure, masked, while the circuit breaker is open."""
    paused_for: float
    """The seconds that are left of a pause that the API asked for."""
    last_delivery_at: float | None
    blocking_job: BlockingJob | None
    quota_wait: QuotaWait | None
    """The spent quota that jobs are waiting for, unless `paused_for` already covers that wait."""
    slowed_to: float | None
    """In calls a second, while throttles keep the pace under `rate`."""
    average_call: AverageCall
    """Its fields are 0 until a call has been made."""
    usage: dict[str, quotas.Usage]

    def capacity(self, settings: Settings, concurrency: int, now: float) -> Capacity:
        wait = max(self.paused_for, self.quota_wait.until - now if self.quota_wait else 0)
        return Capacity(
            settings.rate, settings.cost_rate, concurrency, self.average_call, wait, self.usage, now
        )


def read(store: Store, now: float) -> Status:
    limits = read_limits(store)
    breaker, interval = limits.breaker, limits.rate.interval
    return Status(
        masked_text(breaker.cause, MAX_EXCERPT) if breaker.is_open else None,
        pause.seconds_left(limits.pause, now),
        breaker.succeeded_at or None,
        _blocking_job(limits, now),
        limits.quota_wait if limits.quota_wait.until > max(now, limits.pause.until + 1) else None,
        slowdown.slowed_pace(limits.slowdown, 1 / interval, now) if interval else None,
        limits.average_call or AverageCall(),
        limits.usage,
    )


def call_interval(store: Store, now: float) -> float:
    """The seconds that the limits may put between two calls. A spent quota makes it infinite."""
    limits = read_limits(store)
    return math.inf if now < limits.quota_wait.until + TIME_TO_RESTART else limits.rate.interval


def _blocking_job(limits: Limits, now: float) -> BlockingJob | None:
    if limits.breaker.failed_jobs:
        job, cause = limits.breaker.failed_jobs[-1], limits.breaker.cause
    elif limits.pause.throttled_since and pause.is_long(limits.pause, now):
        job, cause = limits.pause.paused_by, limits.pause.cause
    else:
        return None
    return BlockingJob(job, masked_text(cause, MAX_EXCERPT), job == limits.job_to_skip)
