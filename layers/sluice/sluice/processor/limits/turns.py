"""Combines the limits into two decisions: may a job start, and when may its call start?"""

import math

from attrs import Factory, evolve, frozen

from sluice.jobs.outcomes import OutOfTime, Throttled, Wait
from sluice.processor.limits import (
    allowances,
    circuit_breaker,
    concurrency,
    pause,
    quotas,
    rate_limit,
    slowdown,
)
from sluice.processor.limits.allowances import Allowances, Totals
from sluice.processor.limits.circuit_breaker import CircuitBreaker
from sluice.processor.limits.concurrency import Slots
from sluice.processor.limits.pause import Pause
from sluice.processor.limits.quotas import Usage
from sluice.processor.limits.rate_limit import RateLimiter
from sluice.processor.limits.slowdown import Pace, Slowdown
from sluice.processor.rates import NO_LIMIT, Rate
from sluice.processor.rejections import Rejections

BREAKER_IS_OPEN = "The circuit breaker is open"
THROTTLING = "The API is throttling"
SPENT_AT_THE_API = "The API reports that a quota is spent"
RECHECK_PAUSE_EVERY = 300.0  # Jobs then come back soon after `sluice resume`.
RECHECK_QUOTA_EVERY = 50.0  # And soon after a setting is corrected.
SHORTEST_RECORDED_WAIT = 10.0  # A shorter wait for a quota is not worth a write.
MIN_TOLERANCE = 0.05  # A call to the table usually takes less.
MIN_WINDOW_TOLERANCE = 0.02  # The whole margin of a one-second window.
RETURNS_BEFORE_BACKOFF = 3  # Until then, a job that is throttled again may just be unlucky.
LAPSES_AFTER = 120.0  # SQS's count of a queue's messages can be a minute old.
WEIGHT_OF_A_CALL = 0.1  # So the average follows about the last twenty calls.


@frozen
class QuotaWait:
    """The latest long wait for a quota. The watchdog and `sluice status` read it."""

    reason: str = ""
    until: float = 0.0


@frozen
class AverageCall:
    """Moving averages, from which the command line estimates how long a backlog takes."""

    seconds: float = 0.0
    cost: float = 0.0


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
    usage: dict[str, Usage] = Factory(dict)
    allowances: Allowances = Factory(Allowances)
    slowdown: Slowdown = Factory(Slowdown)
    quota_wait: QuotaWait = Factory(QuotaWait)
    quotas: str = ""
    """The text of `rate` and `cost_rate` if either has a quota, to notice when they change."""
    average_call: AverageCall | None = None


@frozen
class Caller:
    """An instance that wants to make a call, with the settings that apply to it."""

    instance: str
    rate: Rate
    cost_rate: Rate
    burst: int
    timeout: float
    concurrency: int
    lead: float
    """The seconds that it needs between reserving a turn and starting the call."""
    latest: float
    """The moment by which its call must have ended."""

    @property
    def margin(self) -> float:
        """The seconds that are added to the period of the pace.

        A single limit is used exactly as it is set, and a burst is meant to overfill a period.
        """
        return self.rate.limits[0].margin if self.rate.quotas and self.burst == 1 else 0.0

    @property
    def pace(self) -> Pace:
        limit = self.rate.limits[0]
        return Pace(limit.amount / (period := limit.period + self.margin), period)

    @property
    def tolerance(self) -> float:
        """How late a call may start. A later one could crowd the next, or overfill a window."""
        margins = [self.margin, *(q.margin for q in self.rate.quotas + self.cost_rate.quotas)]
        for_windows = (max(margin / 2, MIN_WINDOW_TOLERANCE) for margin in margins if margin)
        return min([max(0.5 / self.pace.per_second, MIN_TOLERANCE), *for_windows])

    @property
    def wakes_early_by(self) -> float:
        """It reads the table once more before its call, and that read must not make it late."""
        return self.lead + max(MIN_TOLERANCE - self.tolerance, 0)


@frozen
class Admitted:
    is_probe: bool


@frozen
class Turn:
    """A reserved start time, with a concurrency slot."""

    at: float
    reserved_at: float
    cost: float
    totals: Totals
    """The running totals, with this call."""
    slowed_to: float | None
    """The lowered pace at which the turn was reserved, if there was one."""


@frozen
class NotYet:
    """Nothing is reserved. The instance sleeps, and asks again no sooner than `until`."""

    until: float


@frozen
class Call:
    """A call that has started."""

    caller: Caller
    turn: Turn
    began_at: float


@frozen
class ThrottledCall:
    call: Call | None
    """It is None if the user's own logic reports a throttle without having waited for a turn."""
    job: str
    cause: str
    names_a_time: bool
    is_retry: bool
    """True if the job has already been throttled in this attempt."""
    returns: int
    """How often throttles have sent the job back to the queue."""


def admit(
    limits: Limits, caller: Caller, job: str, now: float, *, has_failed: bool
) -> tuple[Limits, Admitted | Wait]:
    waiting, at = _next_turn(_with_settings(limits, caller, now), caller, 0, now)
    breaker = limits.breaker
    if isinstance(at, Wait):
        return waiting, at
    if not breaker.is_open:
        return limits, Admitted(is_probe=False)
    if (left := circuit_breaker.next_probe_at(breaker, job, has_failed=has_failed) - now) > 0:
        # A probe in flight usually ends long before its timeout.
        return limits, Wait(BREAKER_IS_OPEN, min(left, 2 * circuit_breaker.probe_delay(breaker)))
    half_open = circuit_breaker.start_probe(breaker, at + caller.timeout)
    return evolve(limits, breaker=half_open), Admitted(is_probe=True)


def reserve(
    limits: Limits, caller: Caller, cost: float, since: float, now: float, *, is_probe: bool
) -> tuple[Limits, Turn | NotYet | Wait]:
    """`since` is when the caller first asked for this turn."""
    if wait := stopped(limits, is_probe=is_probe):
        return limits, wait
    limits, at = _next_turn(_with_settings(limits, caller, now), caller, cost, now)
    if isinstance(at, Wait):
        return limits, at
    # Nothing is reserved while the API holds calls, so that `sluice resume` can end that at once.
    if limits.pause.until > now:
        return limits, NotYet(limits.pause.until)
    if (spent := allowances.spent(limits.allowances, cost)) and spent.until >= at:
        # If a later call is in flight, its answer may show that there is room, so ask again soon.
        is_latest = spent.from_call == limits.allowances.totals.calls
        return limits, NotYet(spent.until if is_latest else now)
    if not concurrency.is_available(limits.slots, caller.instance, caller.concurrency, now):
        slots = concurrency.wait(limits.slots, caller.instance, since, now)
        return evolve(limits, slots=slots), NotYet(at)
    charges = quotas.charges(caller.rate, caller.cost_rate, cost)
    slowed_to = slowdown.slowed_pace(limits.slowdown, caller.pace.per_second, now)
    spacing = _spacing(limits, cost / caller.cost_rate.per_second, slowed_to, now)
    limits = evolve(
        limits,
        rate=rate_limit.reserve(limits.rate, at, spacing),
        slots=concurrency.acquire(limits.slots, caller.instance, at + caller.timeout, now),
        usage={each.key: quotas.spend(limits.usage, each, at, now) for each in charges},
        allowances=allowances.spend(limits.allowances, cost, now),
        quota_wait=evolve(limits.quota_wait, until=min(limits.quota_wait.until, at)),
    )
    return limits, Turn(at, now, cost, limits.allowances.totals, slowed_to)


def usual_interval(limits: Limits, rate: Rate, cost_rate: Rate, now: float) -> float:
    """The seconds that the limits put between two calls. It is infinite until a cost is known."""
    if cost_rate != NO_LIMIT and not limits.average_call:
        return math.inf
    for_cost = (limits.average_call or AverageCall()).cost / cost_rate.per_second
    slowed_to = slowdown.slowed_pace(limits.slowdown, rate.per_second, now)
    return max(1 / rate.per_second, _spacing(limits, for_cost, slowed_to, now))


def is_void(limits: Limits, turn: Turn) -> bool:
    """Whether a throttle or a quota header has ruled out the turn since it was reserved."""
    return (
        limits.pause.until > turn.at
        or limits.slowdown.paused_at > turn.reserved_at
        or not allowances.has_room(limits.allowances, turn.totals, turn.cost, turn.at)
    )


def give_back(limits: Limits, caller: Caller, turn: Turn, now: float) -> Limits:
    """A turn that is not used must not count against the quotas."""
    usage = {
        each.key: quotas.spend(limits.usage, evolve(each, amount=-each.amount), turn.at, now)
        for each in quotas.charges(caller.rate, caller.cost_rate, turn.cost)
    }
    return evolve(limits, usage=limits.usage | usage)


def after_call(limits: Limits, call: Call, now: float) -> Limits:
    """For a call that was not throttled."""
    new = AverageCall(max(now - call.began_at, 0), call.turn.cost)
    old = limits.average_call or new
    seconds = old.seconds + WEIGHT_OF_A_CALL * (new.seconds - old.seconds)
    cost = old.cost + WEIGHT_OF_A_CALL * (new.cost - old.cost)
    return evolve(
        limits,
        slowdown=slowdown.after_call(limits.slowdown, call.began_at, call.caller.pace, now),
        average_call=AverageCall(round(seconds, 3), round(cost, 3)),
    )


def after_throttle(
    limits: Limits, event: ThrottledCall, wait: float, now: float
) -> tuple[Limits, Throttled]:
    """Pauses every job, unless the limit seems to apply to the call's job alone.

    `wait` is the time that the answer names, or else a backoff, which the slow-down may shorten.
    """
    if event.names_a_time:
        is_per_job = pause.is_per_job_limit(limits.pause, event.job, event.returns, wait, now)
    else:
        limits = evolve(limits, slowdown=slowdown.debited(limits.slowdown))
        # The API has asked for no pause, so a wrong guess at a per-job limit does little harm.
        is_repeat = bool(event.is_retry or event.returns) and limits.pause.throttled_since is None
        if is_per_job := is_repeat and limits.slowdown.credit > 0:
            wait = wait if event.returns >= RETURNS_BEFORE_BACKOFF else 0.0
        else:
            limits, wait = _slow_down(limits, event, wait, now)
    if is_per_job:
        paused = pause.after_per_job_throttle(limits.pause, now)
    else:
        paused = pause.after_throttle(limits.pause, event.job, event.cause, wait, now)
    throttled = Throttled(THROTTLING, wait, event.cause, is_per_job)
    return evolve(limits, pause=paused), throttled


def pause_for_quota(limits: Limits, call: Call | None, until: float, now: float) -> Limits:
    """A long pause warns the admins, so none is added if `rate` already holds jobs that long."""
    own = quotas.charges(call.caller.rate, NO_LIMIT, 0) if call else ()
    if any(quotas.fits_at(limits.usage, each) >= until for each in own):
        return limits
    limits = _with_wait(limits, QuotaWait(SPENT_AT_THE_API, until), now)
    return evolve(limits, pause=pause.extend(limits.pause, until))


def resume(limits: Limits, now: float) -> Limits:
    """Forgets what the API has asked for. What Sluice has counted against its own quotas stays."""
    return evolve(
        limits,
        pause=pause.resume(limits.pause, now),
        allowances=Allowances(limits.allowances.totals),
        slowdown=slowdown.lifted(limits.slowdown),
        quota_wait=evolve(limits.quota_wait, until=min(limits.quota_wait.until, now)),
    )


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


def _slow_down(
    limits: Limits, event: ThrottledCall, backoff: float, now: float
) -> tuple[Limits, float]:
    if not event.call:
        return limits, backoff
    caller, rate = event.call.caller, limits.rate
    is_alone = concurrency.is_available(limits.slots, caller.instance, 1, now)
    is_one_job = event.is_retry and limits.pause.throttles == 1
    throttle = slowdown.Throttle(
        event.call.began_at, event.call.turn.slowed_to, backoff, is_one_job, not is_alone
    )
    slower, wait = slowdown.after_throttle(limits.slowdown, throttle, caller.pace, now)
    if slower.paused_at != limits.slowdown.paused_at:
        rate = rate_limit.without_reservations(rate, caller.burst, now)
    return evolve(limits, rate=rate, slowdown=slower), wait


def _with_settings(limits: Limits, caller: Caller, now: float) -> Limits:
    """Applies changed settings at once, so that turns from the old ones delay no call."""
    # A turn that waits for a quota fills the bucket as if many calls had been made. Each instance
    # reserves one turn at most, which bounds the calls that can really be there.
    most_calls = caller.burst + caller.concurrency
    rate = rate_limit.at_rate(limits.rate, caller.pace.per_second, now, most_calls)
    has_quotas = caller.rate.quotas or caller.cost_rate.quotas
    if (text := f"{caller.rate}; {caller.cost_rate}" if has_quotas else "") != limits.quotas:
        rate = rate_limit.without_reservations(rate, most_calls, now)
    return evolve(limits, rate=rate, quotas=text)


def _spacing(limits: Limits, for_cost: float, slowed_to: float | None, now: float) -> float:
    """The seconds that must follow a call, whatever the burst."""
    asked = allowances.interval(limits.allowances, now)
    return max(for_cost, asked, 1 / slowed_to if slowed_to else 0)


def _next_turn(
    limits: Limits, caller: Caller, cost: float, now: float
) -> tuple[Limits, float | Wait]:
    earliest = max(now + caller.lead, limits.pause.until)
    at = rate_limit.next_turn(limits.rate, caller.burst, earliest)
    recheck = RECHECK_PAUSE_EVERY if at == limits.pause.until else math.inf
    if (wait := _quota_wait(limits, caller, cost)).until > at:
        at, recheck, limits = wait.until, RECHECK_QUOTA_EVERY, _with_wait(limits, wait, now)
    if at + caller.timeout <= caller.latest:
        return limits, at
    reason, left = "Its turn comes too late for this invocation", at - now
    ends_in = left if recheck < math.inf else math.inf
    return limits, OutOfTime(reason, min(left, recheck), ends_in=ends_in)


def _quota_wait(limits: Limits, caller: Caller, cost: float) -> QuotaWait:
    waits = [
        QuotaWait(f"The quota of {each.quota} is spent", until)
        for each in quotas.charges(caller.rate, caller.cost_rate, cost)
        if (until := quotas.fits_at(limits.usage, each))
    ]
    if spent := allowances.spent(limits.allowances, cost):
        waits.append(QuotaWait(SPENT_AT_THE_API, spent.until))
    return max(waits, key=lambda each: each.until, default=QuotaWait())


def _with_wait(limits: Limits, wait: QuotaWait, now: float) -> Limits:
    is_news = wait.until > max(now + SHORTEST_RECORDED_WAIT, limits.quota_wait.until)
    return evolve(limits, quota_wait=wait) if is_news else limits
