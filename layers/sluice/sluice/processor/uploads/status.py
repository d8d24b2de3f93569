"""What became of an upload's rows, and when the rest will be sent. It changes nothing."""

import math
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, takewhile
from typing import Literal

from attrs import evolve, frozen

from sluice.ports import SluiceError
from sluice.processor.files.rows import Row
from sluice.processor.status import Capacity
from sluice.processor.uploads.accounting import MARK_EVERY
from sluice.processor.uploads.copies import Copies, Part
from sluice.processor.uploads.state import DELIVERED, Reports, Result, UploadReport

PARTS_AHEAD = 8

Outcome = Literal["delivered", "repeated", "failed", "waiting", "cancelled"]


@frozen
class RowStatus:
    index: int
    row: Row
    """For a file that is sent whole, it is empty and its number is 0."""
    outcome: Outcome
    code: str = ""
    cause: str = ""
    """Why it failed. It is not masked."""


@frozen
class Holds:
    """The other open uploads of an upload's FIFO message group, with the oldest first."""

    ahead: tuple[UploadReport, ...] = ()
    """It waits until each of these has ended, even one that is paused."""
    behind: tuple[UploadReport, ...] = ()
    """These wait for it, and so do the single jobs that were sent to the group after it."""


def rows(reports: Reports, copies: Copies, report: UploadReport) -> Iterator[RowStatus]:
    """Yields every row in the file's order, in flat memory. A file that is unread has none."""
    if not report.copy:
        if report.rows:
            yield _status(report, 0, Row(0), reports.results_of(report, [0]).get(0))
        return
    results = reports.results(report)
    stored = next(results, None)
    for part in parts(copies, report):
        found = part.rows()
        unsettled = report.settled.gaps(part.first, part.first + len(found))
        for index, row in enumerate(found, part.first):
            result = None if index in unsettled else DELIVERED
            if stored and stored[0] == index:
                result, stored = stored[1], next(results, None)
            yield _status(report, index, row, result)


def some_rows(
    reports: Reports, report: UploadReport, chosen: Collection[tuple[int, Row]]
) -> list[RowStatus]:
    """For a few rows that the caller has already read, each with its index."""
    results = reports.results_of(report, (index for index, _ in chosen))
    return [_status(report, index, row, results.get(index)) for index, row in chosen]


def parts(
    copies: Copies, report: UploadReport, on_error: Callable[[SluiceError], None] | None = None
) -> Iterator[Part]:
    """Reads a few parts ahead. With `on_error`, a part that cannot be read is left out."""
    count = report.copy.parts if report.copy and report.rows else 0
    with ThreadPoolExecutor(PARTS_AHEAD) as pool:
        reads = (pool.submit(copies.part, report, number) for number in range(count))
        pending = deque(islice(reads, PARTS_AHEAD))
        while pending:
            try:
                yield pending.popleft().result()
            except SluiceError as error:
                if not on_error:
                    raise
                on_error(error)
            pending.extend(islice(reads, 1))


def open_uploads(reports: Reports, now: float) -> list[UploadReport]:
    """The files of rows that are being sent or are paused, with the oldest first."""
    return [each for each in reports.open() if not each.has_ended and each.expires_at > now]


def holds(report: UploadReport, uploads: Sequence[UploadReport]) -> Holds:
    """`uploads` are the open ones, with the oldest first."""
    if report.has_ended or not report.group:
        return Holds()
    group = [each for each in uploads if each.group == report.group]
    if not report.order:  # It waits as a single job does.
        return Holds(tuple(each for each in group if each.arrived_at < report.arrived_at))
    ahead = tuple(takewhile(lambda each: each.id != report.id, group))
    return Holds(ahead, tuple(group[len(ahead) + 1 :]))


def unqueued(report: UploadReport) -> int:
    """The waiting rows that the job queue does not hold yet."""
    return report.settled.missing(report.feed.queued, report.rows or 0) if report.waiting else 0


def seconds_to_clear(messages: int, uploads: Sequence[UploadReport], capacity: Capacity) -> float:
    """For the queue's messages, at a call each, and the rows that will follow without a resume."""
    moving = [each for each in uploads if each.state == "sending"]
    moving = [e for e in moving if all(a.state == "sending" for a in holds(e, uploads).ahead)]
    by_group = Counter[str]()
    for each in moving:
        messages += calls_for(each, unqueued(each))
        by_group[each.group] += calls_for(each, each.waiting) if each.group else 0
    in_order = evolve(capacity, concurrency=1).seconds_for(max(by_group.values(), default=0))
    return max(capacity.seconds_for(messages), in_order)


def calls_for(report: UploadReport, count: int) -> int:
    """The fewest calls that so many of the upload's rows need."""
    return math.ceil(count / (report.feed.bundle_size or 1))


def finish_time(
    report: UploadReport, ahead: Sequence[UploadReport], capacity: Capacity, now: float
) -> float | None:
    """Returns None if that depends on a person, or if no pace has been measured."""
    line = [*ahead, report]
    if any(each.state != "sending" or each.rows is None for each in line):
        return None
    if report.group:  # A message group makes one call at a time.
        capacity = evolve(capacity, concurrency=1)
    least = capacity.seconds_for(sum(calls_for(each, each.waiting) for each in line))
    # A pace that included a long wait for a quota would be far too low.
    if capacity.starts_in >= MARK_EVERY or 1 / capacity.rate.per_second >= MARK_EVERY:
        return now + least
    if not (pace := rows_per_second(line[0], now)):
        return now + least if capacity.starts_in else None
    return now + max(least, sum(each.waiting for each in line) / pace)


def rows_per_second(report: UploadReport, now: float) -> float | None:
    """The recent pace. A wait between two marks, as for a daily quota, is left out."""
    if not report.marks or now - report.marks[-1].at > 2 * MARK_EVERY:
        return None
    first, last = report.marks[0], report.marks[-1]
    start = first if last.at - first.at <= 2 * MARK_EVERY else last
    done, seconds = len(report.settled) - start.rows, now - start.at
    return done / seconds if done > 0 and seconds > 0 else None


def _status(report: UploadReport, index: int, row: Row, result: Result | None) -> RowStatus:
    if result:
        return RowStatus(index, row, result.outcome, result.code, result.cause)
    return RowStatus(index, row, "cancelled" if report.state == "cancelled" else "waiting")
