"""What becomes of a job that failed: a retry, a wait for the API, or a dead letter.

A rejection, such as a 404, is the job's own failure. An endpoint failure, such as a 503 or a
timeout, may come from the job or from the API. It is taken for the job's own once another job has
succeeded. Until then it counts towards opening the circuit breaker, and cannot make a dead letter.
"""

from attrs import evolve, frozen

from sluice.jobs import outcomes
from sluice.jobs.job import ANY_JOB, Failure
from sluice.letters import Cause
from sluice.notices import span
from sluice.processor import rejections
from sluice.processor.limits import circuit_breaker
from sluice.processor.limits.circuit_breaker import CircuitBreaker
from sluice.processor.limits.turns import BREAKER_IS_OPEN, Limits
from sluice.processor.settings import Settings
from sluice.processor.state import History

# A job seldom causes these itself, so minutes of them are an outage even if no other job shows it.
UNAVAILABLE = {"connection", "timeout", "token", "http-401", "http-502", "http-503", "http-504"}
UNAVAILABLE_FOR = 300.0


@frozen
class FailedAttempt:
    job: str
    failure: Failure
    history: History
    receives: int
    made_a_call: bool
    is_probe: bool
    is_fifo: bool
    is_alone: bool
    """True if the job is the only one in a standard queue."""


@frozen
class TryAgain:
    seconds: float
    history: History


def after_failure(
    limits: Limits, attempt: FailedAttempt, settings: Settings, now: float, jitter: float
) -> tuple[Limits, TryAgain | Cause]:
    job, failure, breaker = attempt.job, attempt.failure, limits.breaker
    history = evolve(attempt.history, first_failed_at=attempt.history.first_failed_at or now)
    own_failure = _spend_attempt(failure, history, settings, jitter)

    if not is_endpoint_failure(failure, limits, settings):
        if failure.likeness and not failure.is_transient:
            limits = evolve(limits, rejections=rejections.after_rejection(limits.rejections))
        return limits, own_failure
    if not breaker.is_open and _has_succeeded_since(breaker, attempt.history.first_failed_at):
        return limits, own_failure

    may_open = _may_be_outage(breaker, attempt, now)
    breaker = circuit_breaker.after_failure(
        breaker,
        job,
        failure.reason,
        now,
        made_a_call=attempt.made_a_call,
        is_probe=attempt.is_probe,
        may_open=may_open,
    )
    limits = evolve(limits, breaker=breaker)
    # Waiting out an outage repeats the job without limit, which must not repeat its effects.
    if not may_open or not failure.may_be_repeated or failure.follows_a_success:
        return limits, own_failure
    if _has_held_its_group_too_long(breaker, attempt, settings, now):
        detail = f"It failed for {span(settings.skip_after)} (skip_after). {failure.reason}"
        return limits, Cause("skipped", detail, attempts=history.attempts)
    if breaker.is_open:
        return limits, _wait_for_next_probe(breaker, attempt, history, jitter)
    if isinstance(own_failure, TryAgain):
        return limits, own_failure
    return limits, _postpone_letter(own_failure, failure, history, settings, now, jitter)


def postponed_letter(breaker: CircuitBreaker, history: History) -> Cause | None:
    """Returns a postponed letter once another job has succeeded, with no outage in between."""
    was_open = breaker.is_open or breaker.open_until > history.postponed_at
    is_confirmed = _has_succeeded_since(breaker, history.postponed_at) and not was_open
    return history.postponed if is_confirmed else None


def after_letter(limits: Limits, job: str, now: float) -> Limits:
    """For a FIFO queue, where the dead-lettered job may have held its group."""
    return evolve(
        limits,
        breaker=circuit_breaker.without_job(limits.breaker, job, now),
        job_to_skip="" if limits.job_to_skip == job else limits.job_to_skip,
    )


def skipped_by_hand(limits: Limits, history: History) -> Cause:
    latest = limits.breaker.cause or history.throttled_with
    return Cause("skipped", f"An operator ran `sluice skip`. {latest}", attempts=history.attempts)


def is_endpoint_failure(failure: Failure, limits: Limits, settings: Settings) -> bool:
    if failure.likeness in ("", ANY_JOB):
        return failure.likeness == ANY_JOB
    return rejections.points_to_settings(limits.rejections, failure.status, settings.fingerprint)


def _has_succeeded_since(breaker: CircuitBreaker, moment: float | None) -> bool:
    return moment is not None and breaker.succeeded_at >= moment


def _may_be_outage(breaker: CircuitBreaker, attempt: FailedAttempt, now: float) -> bool:
    """No other job can show whose fault a lone job's failure is, so it is usually its own."""
    others_have_failed = any(job != attempt.job for job in breaker.failed_jobs)
    if breaker.is_open or others_have_failed or not attempt.is_alone:
        return True
    failing_for = now - (attempt.history.first_failed_at or now)
    return attempt.failure.code in UNAVAILABLE and failing_for >= UNAVAILABLE_FOR


def _has_held_its_group_too_long(
    breaker: CircuitBreaker, attempt: FailedAttempt, settings: Settings, now: float
) -> bool:
    history = attempt.history
    since = min(history.first_failed_at or now, history.first_throttled_at or now)
    is_the_only_one = circuit_breaker.only_failing_job(breaker) == attempt.job
    return attempt.is_fifo and is_the_only_one and now - since >= settings.skip_after


def _spend_attempt(
    failure: Failure, history: History, settings: Settings, jitter: float
) -> TryAgain | Cause:
    attempts = history.attempts + 1
    seconds = outcomes.retry_in(
        failure, attempts, settings.max_attempts, settings.retry_delay, jitter
    )
    if seconds is None:
        return outcomes.cause_of(failure, attempts)
    return TryAgain(seconds, evolve(history, attempts=attempts, postponed=None))


def _postpone_letter(
    cause: Cause, failure: Failure, history: History, settings: Settings, now: float, jitter: float
) -> TryAgain:
    """The job keeps its last attempt, and is sent again if no other job has succeeded by then."""
    seconds = max(outcomes.backoff(settings.retry_delay, 0, jitter), failure.after)
    return TryAgain(seconds, evolve(history, postponed=cause, postponed_at=now))


def _wait_for_next_probe(
    breaker: CircuitBreaker, attempt: FailedAttempt, history: History, jitter: float
) -> TryAgain:
    wait = outcomes.Wait(BREAKER_IS_OPEN, circuit_breaker.probe_delay(breaker))
    # The head of a FIFO group makes every probe itself. Its first ones are not slowed down.
    receives = max(attempt.receives - circuit_breaker.FAILURES_TO_NOTIFY, 0)
    seconds = outcomes.deferral(wait, receives, jitter)
    return TryAgain(max(seconds, attempt.failure.after), evolve(history, postponed=None))
