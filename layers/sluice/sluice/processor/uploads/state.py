"""The keys and record types of the upload table.

    file#KEY|ID         an upload's report, where KEY is a digest of the object's key
    rows#ID|INDEX       the result of a row, unless it was simply delivered
    arrivals|TIME.ID    an entry for each report, with the newest first
    open|ORDER.ID       an entry for each file of rows that has not ended, with the oldest first
    paused|ORDER.ID     where that entry moves while the upload is paused and holds up no other

A row's index counts the file's records from 0. Its number, which people see, counts blank rows and
the header too. A report is written together with its results and entries, so they always agree.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import merge
from itertools import chain, islice
from typing import Literal

from attrs import Factory, frozen

from sluice import records
from sluice.jobs.keys import digest
from sluice.ports import FIRST_PAGE, MAX_WRITES, Index, Message, Upload, Write
from sluice.processor.uploads.row_sets import RowSet

# Both count from the upload's arrival. template.yaml keeps its copy and its answers as long.
MUST_END_WITHIN = 90 * 86400
KEEP_FOR = 120 * 86400
MAX_RESULTS_IN_A_WRITE = MAX_WRITES - 3  # The others are the report, and an entry that moves.
PAGE = 100
SHORT_ID = 10

State = Literal["sending", "paused", "finished", "cancelled", "refused"]


@records.stored("row-result")
@frozen
class Result:
    outcome: Literal["delivered", "repeated", "failed"]
    """A row is repeated if another record had already been delivered under its key."""
    code: str = ""
    cause: str = ""
    """As in the row's letter, so it holds no credentials, but may hold personal data."""
    row: int = 0
    """The number of a failed row."""
    answer: str = ""
    """For a repeated row, a link to the kept answer of the record that was delivered."""


DELIVERED, REPEATED = Result("delivered"), Result("repeated")


@frozen
class CauseCount:
    example: str
    """The cause of one of the rows, masked."""
    rows: int
    row: int = 0
    """The number of the row whose cause is the example."""


@frozen
class Copy:
    """How much of a file has been copied. `copies.py` describes the parts."""

    layout: str = ""
    """A digest of the settings with which it is read. If they change, the copy starts again."""
    rows: int = 0
    parts: int = 0
    tries: int = 0
    """The invocations in a row that have come back to the file, and have copied no more of it."""


@frozen
class Handoff:
    """Rows that were marked as queued just before they were sent to the queue."""

    start: int
    stop: int
    message_id: str
    """A message of that invocation. If it comes back, the rows may never have been sent."""
    receives: int


@frozen
class Feed:
    """Which rows are in the job queue."""

    bundle_size: int = 0
    """It is 0 if each row is a job of its own. It is fixed, so a row is always in one bundle."""
    queued: int = 0
    """Every lower index has been queued."""
    queued_at: float = 0.0
    generation: int = 1
    """It rises when rows are queued again, and their earlier messages are then dropped."""
    restarted_in: int = 1
    """The latest generation that also replaced the rows that were tried, as a resume does."""
    tried: RowSet = Factory(RowSet)
    """The rows that have a result or wait for a retry. They delay no other job."""
    handoffs: tuple[Handoff, ...] = ()
    recently_tried: float = 0.0
    """A count of rows that decays from `tried_at`, as `window.py` describes."""
    tried_at: float = 0.0

    @property
    def rows_in_a_message(self) -> int:
        return self.bundle_size or 1

    def start_of_bundle(self, index: int) -> int:
        return index - index % self.rows_in_a_message


@frozen
class Mark:
    """How many rows had a result at some moment."""

    at: float
    rows: int


@records.stored("upload-report")
@frozen
class UploadReport:
    id: str
    upload: Upload
    arrived_at: float
    state: State = "sending"
    reason: str = ""
    """Why it was refused, or why Sluice paused or cancelled it. It is masked."""
    ended_at: float | None = None
    rows: int | None = None
    """It is None until the file has been read. A file that is sent whole counts as one row."""
    settled: RowSet = Factory(RowSet)
    """The rows that have a result."""
    failed: int = 0
    repeated: int = 0
    causes: dict[str, CauseCount] = Factory(dict)
    """The first few kinds of failure, by their signatures. Any others are only in `failed`."""
    new_failures: int = 0
    """The rows that have failed since the latest resume, for `max_failed`."""
    marks: tuple[Mark, ...] = ()
    """The oldest is the start of the time over which the pace is measured."""
    needs_notice: bool = False
    copy: Copy | None = None
    """It is None unless the file is read as rows."""
    feed: Feed = Factory(Feed)
    order: str = ""
    """Its place among the open uploads. It is empty if it has no entry there."""
    group: str = ""
    """Its event's message group, on a FIFO queue."""
    found_as: Upload | None = None
    """The object that was read, if its event spelled the key in another way."""

    @property
    def name(self) -> str:
        return name_of(self.upload.key, self.id)

    @property
    def short_id(self) -> str:
        """What people see and type. Two of a stack's uploads could share a shorter start."""
        return self.id[:SHORT_ID]

    @property
    def source(self) -> Upload:
        """The object from which its rows were read."""
        return self.found_as or self.upload

    @property
    def line(self) -> str:
        """Uploads with the same line are sent one after another."""
        return self.group or self.name

    @property
    def commonest_causes(self) -> list[CauseCount]:
        """Leaves out a cause whose rows have all been delivered since."""
        return sorted((c for c in self.causes.values() if c.rows), key=lambda c: -c.rows)

    @property
    def delivered(self) -> int:
        """This includes the repeated rows."""
        return len(self.settled) - self.failed

    @property
    def waiting(self) -> int:
        return 0 if self.state == "cancelled" else self._unsettled

    @property
    def cancelled(self) -> int:
        return self._unsettled - self.waiting

    @property
    def has_ended(self) -> bool:
        return self.state not in ("sending", "paused")

    @property
    def expires_at(self) -> float:
        return self.arrived_at + KEEP_FOR

    @property
    def _unsettled(self) -> int:
        return (self.rows or 0) - len(self.settled)


@records.stored("upload-entry")
@frozen
class Entry:
    name: str
    group: str = ""


Change = tuple[UploadReport, Mapping[int, Result]]
"""A new report, and the results that have changed with it."""


def order_of(message: Message, now: float) -> str:
    """A FIFO message has a sequence number, which no clock can put out of order."""
    return f"{message.sequence or '':0>40}.{now:017.6f}"


def name_of(key: str, id_: str) -> str:
    return f"{digest(key)}|{id_}"


@frozen
class Reports:
    """DynamoDB takes days to delete an expired item, so a reader checks `expires_at`."""

    _index: Index

    def load(self, name: str) -> UploadReport | None:
        return self._load(name)[0]

    def of_key(self, key: str) -> list[UploadReport]:
        """The uploads of one object key, with the newest first."""
        texts = (text for _, text in self._index.scan(f"file#{name_of(key, '')}"))
        found = (records.loads(text, UploadReport) for text in texts)
        return sorted(found, key=lambda report: -report.arrived_at)

    def with_id(self, start: str) -> UploadReport | None:
        """No key leads from an id to its report, so this searches the entries."""
        names = (
            entry.name for entry in chain(*map(self._entries, ["open|", "paused|", "arrivals|"]))
        )
        name = next((name for name in names if name.partition("|")[2].startswith(start)), None)
        return self.load(name) if name else None

    def newest_first(self) -> Iterator[UploadReport]:
        return self._listed("arrivals|")

    def open(self) -> Iterator[UploadReport]:
        return merge(self.active(), self._listed("paused|"), key=lambda report: report.order)

    def active(self) -> Iterator[UploadReport]:
        """The open uploads that the feeder must look at. Any number of others may be paused."""
        return self._listed("open|")

    def first_of_groups(self) -> dict[str, str]:
        """The order of each message group's oldest open upload."""
        first: dict[str, str] = {}
        for key, text in self._index.scan("open|"):
            first.setdefault(records.loads(text, Entry).group, key.partition("|")[2])
        return first

    def results(
        self, report: UploadReport, after: int | None = None, page: int = FIRST_PAGE
    ) -> Iterator[tuple[int, Result]]:
        """Yields the stored results by rising index. Any other settled row was delivered."""
        prefix = f"rows#{report.id}|"
        start = "" if after is None else _result_key(report, after).removeprefix(prefix)
        for key, text in self._index.scan(prefix, start, page):
            yield int(key.removeprefix(prefix)), records.loads(text, Result)

    def results_of(self, report: UploadReport, indexes: Iterable[int]) -> dict[int, Result]:
        """Leaves out the rows that have no result yet."""
        keys = {at: _result_key(report, at) for at in indexes if at in report.settled}
        texts = self._index.load_many(list(keys.values())) if keys else {}
        return {
            at: records.loads(texts[key], Result) if key in texts else DELIVERED
            for at, key in keys.items()
        }

    def update(
        self,
        known: UploadReport,
        change: Callable[[UploadReport], Change],
        back_off: Callable[[int], None] = lambda conflicts: None,
    ) -> UploadReport:
        """Changes the stored report, or stores a changed `known` if there is none yet."""

        def compare_and_swap() -> UploadReport:
            old, version = self._load(known.name)
            new, results = change(old or known)
            if new != old or results:
                self._index.commit(f"file#{new.name}", version, _writes(old, new, results))
            return new

        return records.retry_on_conflict(compare_and_swap, attempts=20, back_off=back_off)

    def _load(self, name: str) -> tuple[UploadReport | None, str | None]:
        item = self._index.load(f"file#{name}")
        return (records.loads(item.text, UploadReport), item.version) if item else (None, None)

    def _entries(self, partition: str) -> Iterator[Entry]:
        return (records.loads(text, Entry) for _, text in self._index.scan(partition))

    def _listed(self, partition: str) -> Iterator[UploadReport]:
        entries = self._entries(partition)
        while keys := [f"file#{entry.name}" for entry in islice(entries, PAGE)]:
            texts = self._index.load_many(keys)
            yield from (records.loads(texts[key], UploadReport) for key in keys if key in texts)


def _writes(
    old: UploadReport | None, new: UploadReport, results: Mapping[int, Result]
) -> dict[str, Write | None]:
    values: dict[str, object] = {f"file#{new.name}": new}
    for at, result in results.items():
        values[_result_key(new, at)] = None if result == DELIVERED else result
    before, after = _entry_keys(old) if old else set(), _entry_keys(new)
    values |= dict.fromkeys(before - after) | dict.fromkeys(
        after - before, Entry(new.name, new.group)
    )
    return {
        key: Write(records.dumps(value), new.expires_at) if value else None
        for key, value in values.items()
    }


def _entry_keys(report: UploadReport) -> set[str]:
    keys = {f"arrivals|{1e11 - report.arrived_at:016.3f}.{report.id}"}
    is_idle = report.state == "paused" and not report.group and not report.needs_notice
    if report.order:
        keys.add(f"{'paused' if is_idle else 'open'}|{report.order}.{report.id}")
    return keys


def _result_key(report: UploadReport, index: int) -> str:
    return f"rows#{report.id}|{index:07}"
