"""A batch's progress, as it is stored under `batch#NAME`.

Records are named by their position in the batch. A record that is in no part, and is not rejected,
is finished.
"""

from attrs import Factory, evolve, frozen

from sluice import records
from sluice.letters import MAX_DETAIL, Cause
from sluice.ports import Clock, Store
from sluice.processor.state import KEEP_JOB_STATE_FOR, History
from sluice.processor.uploads.state import Result

MAX_STORED_BYTES = 390_000  # DynamoDB allows an item 400 KB.


@frozen
class Part:
    """Records that have been tried together. Halving and retries make more parts."""

    records: tuple[int, ...]
    history: History = Factory(History)
    due_at: float = 0.0
    resends: int = 0
    """How often the API has failed these records within a call that succeeded."""


@frozen
class Claim:
    key: str
    revision: str = ""
    """What is added to the key of a changed record."""

    @property
    def sent_as(self) -> str:
        return self.key + self.revision


@frozen
class Call:
    """The latest call. It is kept until its claims have been finished or given up."""

    claims: dict[int, Claim] = Factory(dict)
    is_open: bool = False
    """True while the first part may have arrived, and has no answer."""
    accepted: tuple[int, ...] = ()
    is_in_doubt: bool = False
    """True if its records were dead-lettered although the API may have acted on them."""
    answer: str = ""
    """The name under which its answer was kept."""


@frozen
class Member:
    """A single message that was gathered. Any other member can repeat its call without it."""

    message_id: str
    key: str
    text: str
    """It is empty if the message is the only member, or once the batch is finished."""
    risk_accepted_until: float
    group: str | None = None
    row: int = 0
    """The row's number, if the message is a row's letter."""


@records.stored("batch-progress")
@frozen
class Progress:
    parts: tuple[Part, ...]
    """What is left to send, in order."""
    call: Call = Factory(Call)
    rejected: dict[int, Cause] = Factory(dict)
    """The records whose letters are still to be sent."""
    members: tuple[Member, ...] = ()
    """It is empty for a bundle, whose message holds all of its records."""
    results: dict[int, Result] = Factory(dict)
    """The finished records that were not simply delivered, for the report of their upload."""


@frozen
class ProgressStore:
    """Only the instance that holds a batch's lock changes its progress."""

    _store: Store
    _clock: Clock

    def load(self, name: str) -> Progress | None:
        item = self._store.load(f"batch#{name}")
        return records.loads(item.text, Progress) if item else None

    def save(self, name: str, progress: Progress) -> None:
        """A thousand long causes do not fit in an item, so their stored copies are shortened."""
        length = MAX_DETAIL
        while len(text := records.dumps(progress)) > MAX_STORED_BYTES and length:
            length //= 2
            causes = {
                at: evolve(c, detail=c.detail[:length]) for at, c in progress.rejected.items()
            }
            results = {at: evolve(r, cause=r.cause[:length]) for at, r in progress.results.items()}
            progress = evolve(progress, rejected=causes, results=results)
        self._store.save_many({f"batch#{name}": text}, self._clock.time() + KEEP_JOB_STATE_FOR)
