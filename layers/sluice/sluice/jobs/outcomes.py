"""What becomes of a job that is not done: how long it stays away, and when it is given up."""

from collections.abc import Coroutine, Generator, Iterable

from attrs import evolve, frozen

from sluice.jobs.job import Failure, GiveUp, Retry
from sluice.letters import Cause
from sluice.masking import shortened, without_credentials
from sluice.ports import Message
from sluice.records import stored

LOOK_AGAIN_IN = 10.0
MAX_EXCERPT = 400
MAX_RESTARTS = 10
LONGEST_BACKOFF = 3600.0
LONGEST_PATIENCE = 1800.0
MAX_VISIBILITY_TIMEOUT = 11 * 3600  # SQS refuses more than 12 hours, counted from the receive.

# The queue keeps 14 days and allows 1,000 receives. What expires skips the dead-letter queue.
WARN_AT_AGE = 7 * 86400
MAX_AGE = 12 * 86400
MAX_RECEIVES = 990
REPLAYED_AGE = 30 * 86400


class Wait(BaseException):
    """Not now, and through no fault of the job. A user's `except Exception` lets it pass."""

    def __init__(self, reason: str, seconds: float = 0.0) -> None:
        super().__init__(reason)
        self.reason, self.seconds = reason, seconds


class OutOfTime(Wait):
    was_under_way = False
    """It had made calls, and must start again from the top."""


class Throttled(Wait):
    """The API asked this job to wait."""

    def __init__(self, reason: str, seconds: float, cause: str) -> None:
        super().__init__(reason, seconds)
        self.cause = cause


class Fault(Wait):
    """Sluice's own table, queue or bucket let it down."""

    def __init__(self, error: BaseException, seconds: float = 0.0) -> None:
        super().__init__(str(error), max(seconds, LOOK_AGAIN_IN))


@stored("job-attempts")
@frozen
class Tries:
    attempts: int = 0
    first_failed_at: float | None = None
    restarts: int = 0
    throttles: int = 0
    """How often the job has gone back to the queue because the API throttled it."""
    first_throttled_at: float = 0.0
    throttled_at: float = 0.0
    retry_at: float = 0.0
    """When the wait for the latest throttle ends."""
    throttled_with: str = ""
    """That throttle's answer, for the letter if the job expires."""


def after_throttle(tries: Tries, throttled: Throttled, now: float) -> Tries:
    return evolve(
        tries,
        throttles=tries.throttles + 1,
        first_throttled_at=tries.first_throttled_at or now,
        throttled_at=now,
        retry_at=now + throttled.seconds,
        throttled_with=throttled.cause,
    )


def backoff(first: float, doublings: int, jitter: float) -> float:
    """`jitter`, from 0 to 1, spreads jobs that failed together."""
    return min(first * 2.0 ** min(doublings, 30), LONGEST_BACKOFF) * (0.5 + jitter / 2)


def retry_in(
    failure: Failure, attempts: int, most: int, first: float, jitter: float
) -> float | None:
    """None: the job is given up."""
    if not failure.is_transient or attempts >= most:
        return None
    return max(failure.after, backoff(first, attempts - 1, jitter))


def deferral(wait: Wait, receives: int, jitter: float) -> float:
    """Each one spends a receive, so they lengthen: 700 receives outlast MAX_AGE."""
    patience = min(receives**2 / 2, LONGEST_PATIENCE) * (1 - jitter / 4)
    return max(patience, min(wait.seconds * (1 + jitter / 4), 2 * LONGEST_PATIENCE))


def age(message: Message, now: float) -> float:
    """One that is far older than any queue allows comes from a saved event, and cannot expire."""
    return now - message.sent_at if now - message.sent_at < REPLAYED_AGE else 0.0


def expiry(message: Message, now: float) -> Failure | None:
    if age(message, now) >= MAX_AGE:
        return Retry(f"It waited {MAX_AGE // 86400} days, and would expire.", code="expired")
    if message.receives >= MAX_RECEIVES:
        return Retry(f"It was received {message.receives} times.", code="expired")
    return None


def too_long() -> Failure:
    reason = f"At this rate, its calls did not fit in one invocation in {MAX_RESTARTS} tries."
    return GiveUp(reason, code="too-long")


def unknown_outcome(reason: str, code: str, likeness: str = "") -> Failure:
    failure = GiveUp(f"{reason} The API may have acted on it.", code=code, likeness=likeness)
    failure.may_be_repeated = False
    return failure


def excerpt(text: str, secrets: Iterable[str] = ()) -> str:
    """A letter's cause. It may hold personal data, which a log or a notice must still mask."""
    return shortened(without_credentials(text, secrets), MAX_EXCERPT)


def check_it_ran(result: object) -> None:
    """Otherwise a job would count as done though none of its function had run."""
    if isinstance(result, Coroutine | Generator):
        result.close()
        raise TypeError("The job's function must not be async, or a generator.")


def cause_of(failure: Failure, attempts: int) -> Cause:
    # A function that raised may have made paid calls first, and waiting does not mend a bug.
    is_transient = failure.is_transient and failure.code != "error"
    return Cause(failure.code, failure.reason, is_transient, attempts, failure.status)
