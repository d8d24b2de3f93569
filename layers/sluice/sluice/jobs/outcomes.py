"""What becomes of a job that is not done: how long it waits, and when it is dead-lettered."""

import math
from collections.abc import Coroutine, Generator, Iterable

from attrs import field, frozen

from sluice.jobs.job import ANY_JOB, Failure, GiveUp, Retry
from sluice.letters import Cause
from sluice.masking import shortened, without_credentials
from sluice.ports import Conflict, Message

RECHECK_IN = 10.0
MAX_EXCERPT = 400
MAY_HAVE_ACTED = "The API may have acted on it."
LONGEST_BACKOFF = 3600.0
MAX_DEFERRAL = 1800.0
PUNCTUAL_RECEIVES = 150  # About two days of waiting.
MAX_VISIBILITY_TIMEOUT = 11 * 3600  # SQS refuses more than 12 hours, counted from the receive.

# The queue keeps 14 days and allows 1,000 receives. An expired message is simply deleted.
WARN_AT_AGE = 7 * 86400
MAX_AGE = 12 * 86400
MAX_RECEIVES = 990
REPLAYED_AGE = 30 * 86400


@frozen
class Wait:
    """The job cannot run now, through no fault of its own. It spends no attempt."""

    reason: str
    seconds: float = 0.0
    ends_in: float = field(default=math.inf, kw_only=True)
    """When a quota or a pause ends, if that is known. The job may look again before then."""


@frozen
class OutOfTime(Wait):
    had_answers: bool = False
    """True if the job had made calls, which it must now make again."""


@frozen
class Throttled(Wait):
    """The API asked the job to wait."""

    cause: str = ""
    is_per_job: bool = False
    """True if the limit seems to apply to this job alone."""


@frozen
class Fault(Wait):
    """Sluice could not use its own table, queue or bucket."""


def wait_after(error: Exception, seconds: float = 0.0) -> Wait:
    if isinstance(error, Conflict):
        return Wait("Too many instances are competing", seconds)
    return Fault(str(error), max(seconds, RECHECK_IN))


def backoff(first: float, doublings: int, jitter: float) -> float:
    """`jitter` is a random number from 0 to 1. It spreads out jobs that failed together."""
    return min(first * 2.0 ** min(doublings, 30), LONGEST_BACKOFF) * (0.5 + jitter / 2)


def retry_in(
    failure: Failure, attempts: int, most: int, first: float, jitter: float
) -> float | None:
    """Returns the seconds until the next attempt, or None if there will be no other."""
    if not failure.is_transient or attempts >= most:
        return None
    return max(failure.after, backoff(first, attempts - 1, jitter))


def deferral(wait: Wait, receives: int, jitter: float) -> float:
    """Each wait spends a receive, so waits grow longer. About 700 of them outlast MAX_AGE."""
    least = min(receives**2 / 2, MAX_DEFERRAL) * (1 - jitter / 4)
    seconds = max(least, min(wait.seconds * (1 + jitter / 4), 2 * MAX_DEFERRAL))
    # If the job came back late, newer jobs could have spent the quota again.
    return (
        min(seconds, wait.ends_in + jitter * RECHECK_IN)
        if receives < PUNCTUAL_RECEIVES
        else seconds
    )


def age(message: Message, now: float) -> float:
    """A message that is far older than any queue allows is a saved sample, which never expires."""
    return now - message.sent_at if now - message.sent_at < REPLAYED_AGE else 0.0


def expiry(message: Message, now: float) -> Failure | None:
    if age(message, now) >= MAX_AGE:
        return Retry(f"It waited {MAX_AGE // 86400} days, and would expire.", code="expired")
    if message.receives >= MAX_RECEIVES:
        return Retry(f"It was received {message.receives} times.", code="expired")
    return None


def failure_from(error: BaseException, secrets: Iterable[str] = ()) -> Failure:
    """For an exception from the user's function that is neither Retry nor GiveUp."""
    return Retry(excerpt(f"{type(error).__name__}: {error}", secrets), code="error")


def unknown_outcome(reason: str, code: str, likeness: str = "") -> Failure:
    failure = GiveUp(f"{reason} {MAY_HAVE_ACTED}", code=code, likeness=likeness)
    failure.may_be_repeated = False
    return failure


def unanswered(reason: str, code: str, *, may_repeat: bool) -> Failure:
    """For a request that may have arrived, and whose answer was lost."""
    failure = Retry(reason, code=code) if may_repeat else unknown_outcome(reason, code, ANY_JOB)
    failure.is_unanswered = True
    return failure


def excerpt(text: str, secrets: Iterable[str] = ()) -> str:
    """A letter's cause. It may hold personal data, which a log or a notice must still mask."""
    return shortened(without_credentials(text, secrets), MAX_EXCERPT)


def check_it_ran(result: object) -> None:
    """An async function or a generator returns without running, and the job would count as done."""
    if isinstance(result, Coroutine | Generator):
        result.close()
        raise TypeError("The job's function must not be async, or a generator.")


def cause_of(failure: Failure, attempts: int) -> Cause:
    # A function that raised may have made paid calls first, and waiting does not fix a bug.
    is_transient = failure.is_transient and failure.code != "error"
    return Cause(failure.code, failure.reason, is_transient, attempts, failure.status)
