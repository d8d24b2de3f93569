"""What a job's history records about its waits, and how they affect its next attempt."""

from attrs import evolve

from sluice.jobs.outcomes import RECHECK_IN, OutOfTime, Throttled, Wait
from sluice.letters import Cause
from sluice.processor.limits import pause
from sluice.processor.limits.turns import RECHECK_PAUSE_EVERY, THROTTLING
from sluice.processor.state import History

MAX_RESTARTS = 10
CONCURRENT_DUPLICATE = Wait("A concurrent duplicate is in progress", RECHECK_IN)


def after_wait(history: History, wait: Wait, now: float) -> History:
    if isinstance(wait, Throttled):
        return evolve(
            history,
            throttles=history.throttles + 1,
            first_throttled_at=history.first_throttled_at or now,
            throttled_at=now,
            retry_at=now + wait.seconds,
            throttled_with=wait.cause,
        )
    if isinstance(wait, OutOfTime) and wait.had_answers:
        return evolve(history, restarts=history.restarts + 1)
    return history


def throttle_wait(history: History, current: pause.Pause, now: float) -> Wait | None:
    """A throttled job waits until its time has come, or `sluice resume` has been run."""
    if not history.throttles:
        return None
    left = pause.next_call_of_throttled_job(current, history.throttled_at, history.retry_at) - now
    return Wait(THROTTLING, min(left, RECHECK_PAUSE_EVERY)) if left > 0 else None


def too_long(history: History) -> Cause | None:
    if history.restarts < MAX_RESTARTS:
        return None
    detail = f"At this rate, its calls did not fit in one invocation in {MAX_RESTARTS} tries."
    return Cause("too-long", detail, attempts=history.attempts)
