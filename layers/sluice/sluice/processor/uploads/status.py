"""What became of an upload's rows, and when the rest will be sent. It changes nothing."""

import math
from collections import defaultdict, deque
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
    queued = 0 if report.state == "paused" else report.feed.queued
    return report.settled.missing(queued, report.rows or 0) if report.waiting else 0


def seconds_to_clear(messages: int, uploads: Sequence[UploadReport], capacity: Capacity) -> float:
    """For the queue's messages, at a call each, and the rows that will follow without a resume."""
    lines = _moving_lines(uploads)
    calls = messages + sum(calls_for(each, unqueued(each)) for line in lines for each in line)
    return max([capacity.seconds_for(calls), *(_in_order(line, capacity) for line in lines)])


def calls_for(report: UploadReport, count: int) -> int:
    """The fewest calls that so many of the upload's rows need."""
    return math.ceil(count / report.feed.rows_in_a_message)


def finish_time(
    report: UploadReport, uploads: Sequence[UploadReport], capacity: Capacity, now: float
) -> float | None:
    """`uploads` are the open ones. It is None if a person must act, or no pace is known."""
    own = [*holds(report, uploads).ahead, report]
    if any(each.state != "sending" or each.rows is None for each in own):
        return None
    others = [line for line in _moving_lines(uploads) if line[0].line != report.line]
    # The lines take turns, so no other makes more calls than this one before this one ends.
    calls = sum(min(_calls_left(line), _calls_left(own)) for line in (own, *others))
    least = max(capacity.seconds_for(calls), _in_order(own, capacity))
    # A pace that included a long wait for a quota would be far too low.
    if capacity.starts_in >= MARK_EVERY or 1 / capacity.rate.per_second >= MARK_EVERY:
        return now + least
    if not (pace := _calls_per_second(own[0], now)):
        return now + least if capacity.starts_in else None
    pace += sum(_calls_per_second(line[0], now) for line in others)
    return now + max(least, calls / pace)


def _moving_lines(uploads: Sequence[UploadReport]) -> list[list[UploadReport]]:
    """A line is a FIFO group's uploads up to its first paused one, or else a single upload."""
    lines = defaultdict(list)
    for each in uploads:
        lines[each.line].append(each)
    moving = (takewhile(lambda each: each.state == "sending", line) for line in lines.values())
    return [line for line in map(list, moving) if line]


def _calls_left(line: Sequence[UploadReport]) -> int:
    return sum(calls_for(each, each.waiting) for each in line)


def _in_order(line: Sequence[UploadReport], capacity: Capacity) -> float:
    """A message group makes one call at a time."""
    return evolve(capacity, concurrency=1).seconds_for(_calls_left(line)) if line[0].group else 0.0


def _calls_per_second(report: UploadReport, now: float) -> float:
    """The recent pace, or 0. A wait between two marks, as for a daily quota, is left out."""
    if not report.marks or now - report.marks[-1].at > 2 * MARK_EVERY:
        return 0.0
    first, last = report.marks[0], report.marks[-1]
    start = first if last.at - first.at <= 2 * MARK_EVERY else last
    done, seconds = len(report.settled) - start.rows, now - start.at
    return done / report.feed.rows_in_a_message / seconds if seconds > 0 else 0.0


def _status(report: UploadReport, index: int, row: Row, result: Result | None) -> RowStatus:
    if result:
        return RowStatus(index, row, result.outcome, result.code, result.cause)
    return RowStatus(index, row, "cancelled" if report.state == "cancelled" else "waiting")
