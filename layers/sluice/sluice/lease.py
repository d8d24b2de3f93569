"""A lock that lets one instance work at a time, without reserved concurrency.

A lease expires unless it is renewed, so a holder that was killed does not block the others for
long.
"""

from threading import Lock
from typing import Self

from attrs import define, field, frozen

from sluice.cleanup import cleaning_up
from sluice.ports import Clock, Conflict, Store
from sluice.records import Record, stored

TERM = 150.0  # This outlasts RENEW_AFTER plus any one call with its retries.
RENEW_AFTER = 20.0


@stored("lease")
@frozen
class Term:
    ends_at: float = 0.0
    """This is zero once the lease has been released."""


def is_held(store: Store, name: str, clock: Clock) -> bool:
    return _record(store, name).get().ends_at > clock.time()


def was_ever_taken(store: Store, name: str) -> bool:
    return _record(store, name).load()[1] is not None


def _record(store: Store, name: str) -> Record[Term]:
    return Record(store, f"lease#{name}", Term)


@define
class Lease:
    _record: Record[Term]
    _clock: Clock
    _version: str
    _renewed_at: float
    _term: float
    was_abandoned: bool
    """True if the previous holder's lease expired without being released."""
    _renewing: Lock = field(factory=Lock, init=False, eq=False)

    @classmethod
    def take(cls, store: Store, name: str, clock: Clock, lasts: float = TERM) -> Self | None:
        """Returns None if someone else holds the lease."""
        record = _record(store, name)
        term, version = record.load()
        now = clock.time()
        if term.ends_at > now:
            return None
        try:
            version = record.swap(Term(now + lasts), version)
        except Conflict:
            return None
        return cls(record, clock, version, now, lasts, was_abandoned=term.ends_at > 0)

    def renew(self) -> None:
        """Call this between steps. It raises Conflict if someone else has taken the lease."""
        with self._renewing:  # Two threads that renewed together would conflict with each other.
            now = self._clock.time()
            if now - self._renewed_at >= RENEW_AFTER:
                self._version = self._record.swap(Term(now + self._term), self._version)
                self._renewed_at = now

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with cleaning_up(error, "release the lease"):
            self._record.swap(Term(), self._version)
