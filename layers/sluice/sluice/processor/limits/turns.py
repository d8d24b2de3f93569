"""Combines the limits into two decisions: may a job start, and when may its call start?"""

import math

from attrs import Factory, evolve, frozen

from sluice.jobs.outcomes import OutOfTime, Wait
from sluice.processor.limits import circuit_breaker, concurrency, pause, rate_limit
from sluice.processor.limits.circuit_breaker import CircuitBreaker
from sluice.processor.limits.concurrency import Slots
from sluice.processor.limits.pause import Pause
from sluice.processor.limits.rate_limit import RateLimiter
from sluice.processor.rejections import Rejections

BREAKER_IS_OPEN = "The circuit breaker is open"
RECHECK_PAUSE_EVERY = 300.0  # Jobs then come back soon after `sluice resume`.
LAPSES_AFTER = 120.0  # SQS's count of a queue's messages can be a minute old.


@frozen
class Limits:
    """Everything that the processor's instances share."""

    rate: RateLimiter = Factory(RateLimiter)
    slots: Slots = Factory(Slots)
    pause: Pause = Factory(Pause)
    breaker: CircuitBreaker = Factory(CircuitBreaker)
    rejections: Rejections = Factory(Rejections)
    job_to_skip: str = ""
    """The job that `sluice skip` has named."""
    may_have_incident: bool = False
    """While this is false, a batch need not look for an incident to resolve."""


@frozen
class Caller:
    """An instance that wants to make a call, with the settings that apply to it."""

    instance: str
    rate: float
    burst: int
    timeout: float
    concurrency: int
    lead: float
    """The seconds that it needs between reserving a turn and starting the call."""
    latest: float
    """The moment by which its call must have ended."""


@frozen
class Admitted:
    is_probe: bool


@frozen
class Turn:
    """A reserved start time, with a concurrency slot."""

    at: float


@frozen
class NotYet:
    """Nothing is reserved. The instance sleeps, and asks again no sooner than `until`."""

    until: float


def admit(
    limits: Limits, caller: Caller, job: str, now: float, *, has_failed: bool
) -> tuple[Limits, Admitted | Wait]:
    turn, breaker = _next_turn(limits, caller, now), limits.breaker
    if isinstance(turn, Wait):
        return limits, turn
    if not breaker.is_open:
        return limits, Admitted(is_probe=False)
    if (left := circuit_breaker.next_probe_at(breaker, job, has_failed=has_failed) - now) > 0:
        # A probe in flight usually ends long before its timeout.
        return limits, Wait(BREAKER_IS_OPEN, min(left, 2 * circuit_breaker.probe_delay(breaker)))
    half_open = circuit_breaker.start_probe(breaker, turn.at + caller.timeout)
    return evolve(limits, breaker=half_open), Admitted(is_probe=True)


def reserve(
    limits: Limits, caller: Caller, now: float, *, is_probe: bool
) -> tuple[Limits, Turn | NotYet | Wait]:
    turn = stopped(limits, is_probe=is_probe) or _next_turn(limits, caller, now)
    if isinstance(turn, Wait):
        return limits, turn
    # Nothing is reserved during a pause, so that `sluice resume` can end the pause at once.
    if limits.pause.until > now:
        return limits, NotYet(limits.pause.until)
    if not concurrency.is_available(limits.slots, caller.instance, caller.concurrency, now):
        return limits, NotYet(turn.at)
    rate = rate_limit.reserve(rate_limit.at_rate(limits.rate, caller.rate, now), turn.at)
    slots = concurrency.acquire(limits.slots, caller.instance, turn.at + caller.timeout, now)
    return evolve(limits, rate=rate, slots=slots), turn


def stopped(limits: Limits, *, is_probe: bool) -> Wait | None:
    if limits.breaker.is_open and not is_probe:
        return Wait(BREAKER_IS_OPEN, circuit_breaker.probe_delay(limits.breaker))
    return None


def lapsed(limits: Limits, now: float) -> Limits:
    """For an empty queue, where no job is left to find out if an outage or a throttle is over."""
    if limits.breaker.is_open and now > limits.breaker.open_until + LAPSES_AFTER:
        limits = evolve(limits, breaker=circuit_breaker.closed(limits.breaker, now))
    if limits.pause.throttled_since is not None and now > limits.pause.until + LAPSES_AFTER:
        limits = evolve(limits, pause=pause.not_throttled(limits.pause))
    return limits


def is_healthy(limits: Limits, now: float) -> bool:
    is_throttled = limits.pause.throttled_since is not None or limits.pause.until > now
    return not (is_throttled or limits.breaker.is_open)


def _next_turn(limits: Limits, caller: Caller, now: float) -> Turn | Wait:
    rate, paused_until = rate_limit.at_rate(limits.rate, caller.rate, now), limits.pause.until
    at = rate_limit.next_turn(rate, caller.burst, max(now + caller.lead, paused_until))
    if at + caller.timeout <= caller.latest:
        return Turn(at)
    seconds = min(at - now, RECHECK_PAUSE_EVERY if at == paused_until else math.inf)
    return OutOfTime("Its turn comes too late for this invocation", seconds)
