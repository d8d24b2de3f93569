"""How many messages each upload may have in the job queue.

The uploads share a window of about AHEAD seconds of calls. It starts small, and follows the number
of messages that were tried in the last AHEAD seconds, so it fits the pace that is really reached.
The shares of several uploads may add up to twice the window, and never to more.

A row that waits for a retry is outside the window. Otherwise a few bad rows would fill it, and the
circuit breaker would have no healthy row to compare them with. The same goes for a few throttled
rows, whose limit may be their own. Any more stay inside, or a spent quota would draw in the file.
"""

import math
from collections.abc import Collection, Sequence

from attrs import evolve

from sluice.processor.limits import turns
from sluice.processor.limits.turns import Limits
from sluice.processor.settings import Settings
from sluice.processor.uploads.state import Feed, Handoff, UploadReport

AHEAD = 90.0
MAX_FOR_AN_INSTANCE = 20  # Lambda gives an instance ten messages, and ten more are then ready.
MAX_SHARING = 100
MAX_THROTTLED = 5


def with_tried(report: UploadReport, indexes: Collection[int], now: float) -> UploadReport:
    feed = report.feed
    if (tried := feed.tried.with_rows(indexes)) == feed.tried:
        return report
    feed = evolve(
        feed,
        tried=tried,
        handoffs=tuple(each for each in feed.handoffs if tried.missing(each.start, each.stop)),
        recently_tried=round(_recent_rows(feed, now) + len(tried) - len(feed.tried), 2),
        tried_at=now,
    )
    return evolve(report, feed=feed)


def in_queue(report: UploadReport) -> int:
    """The upload's messages that have not been tried. Some of them may be on their way to it."""
    feed = report.feed
    if report.state != "sending":
        return 0
    return math.ceil(feed.tried.missing(0, feed.queued) / feed.rows_in_a_message)


def has_many_retries(report: UploadReport) -> bool:
    feed = report.feed
    return len(feed.tried) - len(report.settled) >= MAX_THROTTLED * feed.rows_in_a_message


def may_be_fed(open_uploads: Sequence[UploadReport]) -> list[UploadReport]:
    """On FIFO, an upload waits until every earlier one of its message group has ended."""
    first: dict[str, UploadReport] = {}
    for report in open_uploads:
        if not report.has_ended:
            first.setdefault(report.line, report)
    return [report for report in first.values() if report.state == "sending"]


def size(
    uploads: Sequence[UploadReport],
    settings: Settings,
    limits: Limits,
    concurrency: int,
    now: float,
) -> float:
    """In messages. It is less than one if the limits allow less than a call in AHEAD seconds."""
    instances = max(concurrency, 2)  # Lambda runs no fewer.
    recent = sum(_recent_rows(each.feed, now) / each.feed.rows_in_a_message for each in uploads)
    interval = turns.usual_interval(limits, settings.rate, settings.cost_rate, now)
    quotas = [quota.amount * max(AHEAD / quota.period, 1) for quota in settings.rate.quotas]
    # Slow calls keep more instances busy than have finished lately.
    busy = math.ceil(limits.average_call.seconds / interval) if limits.average_call else 0
    least = min(max(busy, 2), instances)
    return min(max(least, recent), MAX_FOR_AN_INSTANCE * instances, AHEAD / interval, *quotas)


def shares(
    uploads: Sequence[UploadReport], window: float, depth: float = math.inf
) -> dict[str, int]:
    """How many messages each may have. If some must do without, they take turns."""
    unfed = _unfed(uploads)
    share = max(int(window / max(len(unfed), 1)), 1)
    # After the window has shrunk, one upload's messages must not keep the others out.
    taken = sum(min(in_queue(each), max(int(window), 1)) for each in uploads)
    room = max(int(2 * window), 1) - int(min(taken, max(depth, 0)))
    found = {}
    for report in sorted(unfed, key=lambda each: each.feed.queued_at):
        if (more := min(share - in_queue(report), room)) > 0:
            found[report.name], room = in_queue(report) + more, room - more
    return found


def leaves_one_out(uploads: Sequence[UploadReport], given: Collection[str]) -> bool:
    return any(not in_queue(each) and each.name not in given for each in _unfed(uploads))


def filled(
    report: UploadReport, share: int, message_id: str, receives: int, now: float
) -> tuple[UploadReport, Handoff | None]:
    """Marks further rows as queued, in whole bundles, until the upload has its share."""
    feed, rows = report.feed, report.rows or 0
    step, stop, wanted = feed.rows_in_a_message, feed.queued, share - in_queue(report)
    while report.state == "sending" and wanted > 0 and stop < rows:
        start, stop = stop, min(stop + step, rows)
        wanted -= bool(feed.tried.missing(start, stop))
    if stop == feed.queued:
        return report, None
    handoff = Handoff(feed.queued, stop, message_id, receives)
    feed = evolve(feed, queued=stop, queued_at=now, handoffs=(*feed.handoffs, handoff))
    return evolve(report, feed=feed), handoff


def confirmed(report: UploadReport, handoff: Handoff) -> UploadReport:
    handoffs = tuple(each for each in report.feed.handoffs if each != handoff)
    return evolve(report, feed=evolve(report.feed, handoffs=handoffs))


def _unfed(uploads: Sequence[UploadReport]) -> list[UploadReport]:
    return [each for each in uploads if each.feed.queued < (each.rows or 0)]


def _recent_rows(feed: Feed, now: float) -> float:
    """At a steady pace, this equals the rows of AHEAD seconds."""
    return feed.recently_tried * math.exp(min(feed.tried_at - now, 0) / AHEAD)
