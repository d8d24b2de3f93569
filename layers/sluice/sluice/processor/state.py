"""The keys and record types of the processor's table.

    gate            the limits that all instances share
    tries#MESSAGE   a job's history: its attempts and its throttles
    sent#KEY        a job's at-most-once marker
    revision#KEY    what was last delivered under a key that `idempotency_key` chose
    rows#KEY        how far an earlier release had queued the rows of a file
    batch#NAME      a batch's progress, which `batches/state.py` describes

The table also holds the claims of `aws/claims.py` and the incidents of `incidents.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar

from attrs import Factory, frozen

from sluice import records
from sluice.jobs.job import ANY_JOB
from sluice.letters import Cause
from sluice.ports import Clock, Conflict, Store
from sluice.processor.limits.allowances import Allowances
from sluice.processor.limits.circuit_breaker import CircuitBreaker
from sluice.processor.limits.concurrency import Slots
from sluice.processor.limits.pause import Pause
from sluice.processor.limits.quotas import Usage
from sluice.processor.limits.rate_limit import RateLimiter
from sluice.processor.limits.slowdown import Slowdown
from sluice.processor.limits.turns import AverageCall, Limits, QuotaWait
from sluice.processor.rejections import UNKNOWN, Rejections

LIMITS_KEY = "gate"
KEEP_JOB_STATE_FOR = 15 * 86400  # A job stays in the queue for 14 days at most.
CONFLICT_ATTEMPTS = 30
CONFLICTS_WITHOUT_BACKOFF = 2

T = TypeVar("T")


@records.stored("job-attempts")
@frozen
class History:
    """Attempts are counted here, because SQS's receive count includes waits."""

    attempts: int = 0
    first_failed_at: float | None = None
    failed_at: float = 0.0
    postponed: Cause | None = None
    """The letter that the job has earned, unless its failure turns out to be an outage."""
    restarts: int = 0
    """How often the job has run out of time between two of its calls."""
    throttles: int = 0
    """How often the job has gone back to the queue because the API throttled it."""
    first_throttled_at: float = 0.0
    throttled_at: float = 0.0
    retry_at: float = 0.0
    """When the wait for the latest throttle ends."""
    throttled_with: str = ""
    """That throttle's answer, for the letter if the job expires."""
    batch: str = ""
    """The batch into which the message was gathered, if there is one."""


@records.stored("call-started")
@frozen
class CallStarted:
    at: float = 0.0
    """When a call began that may have had an effect. It is 0 if there is no such call."""
    batch: str = ""
    """The batch that made the call, if there is one."""


@records.stored("record-revision")
@frozen
class Revision:
    """Its fields are empty if Sluice does not know what was delivered."""

    content: str = ""
    sent_as: str = ""
    sources: tuple[str, ...] = ()
    """The latest messages or rows that were delivered, so that a late repeat undoes no change."""
    answer: str = ""
    """A link to the delivery's answer, if `keep_answers` was on."""


@records.stored("file-progress")
@frozen
class FileProgress:
    """Only earlier releases write it. Its rows are not queued a second time."""

    last_row: int | None = None


_PREFIXES: dict[type, str] = {
    History: "tries",
    CallStarted: "sent",
    Revision: "revision",
    FileProgress: "rows",
}


@frozen
class JobState:
    """Records about one job. Only the instance that has received the job writes them."""

    _store: Store
    _clock: Clock

    def load(self, kind: type[T], name: str) -> T:
        return records.Record(self._store, f"{_PREFIXES[kind]}#{name}", kind).get()

    def load_many(self, kind: type[T], names: Sequence[str]) -> dict[str, T]:
        keys = {name: f"{_PREFIXES[kind]}#{name}" for name in names}
        texts = self._store.load_many(list(keys.values())) if keys else {}
        return {n: records.loads(texts[k], kind) if k in texts else kind() for n, k in keys.items()}

    def save(self, name: str, value: object) -> None:
        self.save_many({name: value})

    def save_many(self, values: Mapping[str, object]) -> None:
        texts = {f"{_PREFIXES[type(v)]}#{name}": records.dumps(v) for name, v in values.items()}
        if texts:
            self._store.save_many(texts, self._clock.time() + KEEP_JOB_STATE_FOR)


@records.stored("limiter")
@frozen
class StoredLimits:
    """The stored form of `Limits`. The fields of its oldest parts are merged into two objects."""

    pace: dict[str, Any] = Factory(dict)
    health: dict[str, Any] = Factory(dict)
    job_to_skip: str = ""
    may_have_incident: Annotated[bool, records.stored_as("was_told")] = False
    usage: Annotated[dict[str, Usage], records.ONLY_IF_SET] = Factory(dict)
    allowances: Allowances = Factory(Allowances)
    slowdown: Slowdown = Factory(Slowdown)
    quota_wait: Annotated[QuotaWait, records.ONLY_IF_SET] = Factory(QuotaWait)
    quotas: Annotated[str, records.ONLY_IF_SET] = ""
    average_call: AverageCall | None = None

    def unpack(self) -> Limits:
        working_url = UNKNOWN if self.health.get("worked_at") else ""
        return Limits(
            records.from_fields(self.pace, RateLimiter),
            records.from_fields(self.pace, Slots),
            records.from_fields(self.pace, Pause),
            records.from_fields(self.health, CircuitBreaker),
            records.from_fields({"working_url": working_url} | self.health, Rejections),
            self.job_to_skip,
            self.may_have_incident,
            self.usage,
            self.allowances,
            self.slowdown,
            self.quota_wait,
            self.quotas,
            self.average_call,
        )

    @classmethod
    def pack(cls, limits: Limits) -> "StoredLimits":
        pace = records.fields_of(limits.rate, limits.slots, limits.pause)
        health = records.fields_of(limits.breaker, limits.rejections)
        # After a rollback, the first release would otherwise take the next failure for a new kind.
        health |= {"likeness": ANY_JOB} if limits.breaker.is_open else {}
        return cls(
            pace,
            health,
            limits.job_to_skip,
            limits.may_have_incident,
            limits.usage,
            limits.allowances,
            limits.slowdown,
            limits.quota_wait,
            limits.quotas,
            limits.average_call,
        )


def read_limits(store: Store) -> Limits:
    return records.Record(store, LIMITS_KEY, StoredLimits).get().unpack()


def change_limits(store: Store, change: Callable[[Limits], Limits]) -> Limits:
    """For a single change from outside the processor. Returns the new limits."""
    record = records.Record(store, LIMITS_KEY, StoredLimits)
    return record.update(lambda stored: StoredLimits.pack(change(stored.unpack()))).unpack()


class SharedLimits:
    """The one item that all instances change, with compare-and-swap.

    An instance writes from the version that it last saw, and a conflict returns the current one.
    A call therefore usually costs one write and no read.
    """

    def __init__(self, store: Store, clock: Clock, jitter: Callable[[], float]) -> None:
        self._record = records.Record(store, LIMITS_KEY, StoredLimits)
        self._clock, self._jitter = clock, jitter
        self._seen: tuple[Limits, str | None] | None = None
        self._unsaved: list[Callable[[Limits], Limits]] = []

    def get(self) -> Limits:
        limits = self._load()[0]
        for change in self._unsaved:
            limits = change(limits)
        return limits

    def forget(self) -> None:
        self._seen = None

    def update_later(self, change: Callable[[Limits], Limits]) -> None:
        """The change is stored with the next update, which saves a write."""
        self._unsaved.append(change)

    def update(self, decide: Callable[[Limits], tuple[Limits, T]], *, flush: bool = False) -> T:
        """If `decide` changes nothing, the deferred changes are stored only with `flush`."""

        def compare_and_swap() -> T:
            new, result = decide(current := self.get())
            stored, version = self._load()
            if new != (stored if flush else current):
                self._swap(new, version)
                self._unsaved.clear()
            return result

        return records.retry_on_conflict(
            compare_and_swap, attempts=CONFLICT_ATTEMPTS, back_off=self._back_off
        )

    def _load(self) -> tuple[Limits, str | None]:
        if self._seen is None:
            stored, version = self._record.load()
            self._seen = stored.unpack(), version
        return self._seen

    def _swap(self, new: Limits, version: str | None) -> None:
        self._seen = None
        try:
            self._seen = new, self._record.swap(StoredLimits.pack(new), version)
        except Conflict as conflict:
            if found := conflict.found:
                self._seen = records.loads(found.text, StoredLimits).unpack(), found.version
            raise

    def _back_off(self, conflicts: int) -> None:
        if conflicts > CONFLICTS_WITHOUT_BACKOFF:
            self._clock.sleep(self._jitter() * 0.01 * conflicts)
            self.forget()
