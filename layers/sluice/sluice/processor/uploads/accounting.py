"""How an upload's report changes.

Each row is counted once, however often its result is recorded. A result can only improve: a failed
row may be delivered later, and a delivered row never fails.
"""

from collections.abc import Mapping

from attrs import evolve

from sluice.jobs.keys import digest
from sluice.masking import masked_text
from sluice.processor.settings import MaxFailed
from sluice.processor.uploads.state import (
    DELIVERED,
    MUST_END_WITHIN,
    CauseCount,
    Change,
    Mark,
    Result,
    UploadReport,
)
from sluice.signatures import pattern_of

MAX_CAUSES, EXAMPLE_LENGTH, REASON_LENGTH = 10, 200, 600
MARK_EVERY = 600.0  # So the pace is that of the last 10 to 20 minutes.
_RANKS = {"failed": 0, "repeated": 1, "delivered": 2}


def with_results(
    report: UploadReport, results: Mapping[int, Result], earlier: Mapping[int, Result], now: float
) -> Change:
    """`earlier` has the stored results of those rows that already have one."""
    if not results:
        return report, {}
    changed = {}
    for at, result in results.items():
        old = earlier.get(at)
        if result == (old or DELIVERED) or (old and _RANKS[result.outcome] < _RANKS[old.outcome]):
            continue
        report, changed[at] = _counted(_counted(report, old, -1), result, 1), result
    report = evolve(report, settled=report.settled.with_rows(results))
    if not report.marks or now - report.marks[-1].at >= MARK_EVERY:
        report = evolve(report, marks=(*report.marks[-1:], Mark(now, len(report.settled))))
    return ended_if_due(report, now), changed


def ended_if_due(report: UploadReport, now: float) -> UploadReport:
    if report.has_ended or report.rows is None:
        return report
    if not report.waiting:
        return _ended(evolve(report, state="finished", reason=""), now)
    if now - report.arrived_at >= MUST_END_WITHIN:
        reason = f"It did not finish within {MUST_END_WITHIN // 86400} days."
        return evolve(cancelled(report, now), reason=reason, needs_notice=True)
    return report


def paused_if_failing(report: UploadReport, limit: MaxFailed | None) -> UploadReport:
    """The rows that failed before a resume are not counted, or it would pause again at once."""
    failed = report.failed - report.failed_before_resume
    if report.state != "sending" or not limit or not limit.is_reached(failed, report.rows or 0):
        return report
    reason = f"Its failed rows reached max_failed ({limit})."
    return evolve(report, state="paused", reason=reason, needs_notice=True)


def paused(report: UploadReport) -> UploadReport:
    return evolve(report, state="paused") if report.state == "sending" else report


def resumed(report: UploadReport, now: float) -> UploadReport:
    """Every row without a result is queued again, as a pause drops its message."""
    if report.has_ended:
        return report
    report = requeued(evolve(report, feed=evolve(report.feed, tried=report.settled)))
    return evolve(
        report,
        state="sending",
        reason="",
        needs_notice=False,
        failed_before_resume=report.failed,
        marks=(Mark(now, len(report.settled)),),
    )


def requeued(report: UploadReport) -> UploadReport:
    """Replaces the messages of the rows that have not been tried. It is always safe."""
    feed = report.feed
    first = feed.tried.below - feed.tried.below % (feed.bundle_size or 1)
    feed = evolve(feed, queued=min(first, feed.queued), generation=feed.generation + 1, handoffs=())
    return evolve(report, feed=feed)


def cancelled(report: UploadReport, now: float) -> UploadReport:
    if report.has_ended:
        return report
    return _ended(evolve(report, state="cancelled", reason=""), now)


def refused(report: UploadReport, cause: str, now: float) -> UploadReport:
    """It needs no notice of its own, as the inspector reports the file's dead letter."""
    if report.rows is not None or report.state == "cancelled":
        return report
    return evolve(report, state="refused", reason=masked_text(cause, REASON_LENGTH), ended_at=now)


def opened(report: UploadReport, rows: int, now: float) -> UploadReport:
    """For a file that has been read, which may be a refused file whose letter was retried."""
    if report.rows is not None:
        return report
    if report.state == "refused":
        report = evolve(report, state="sending", reason="", ended_at=None)
    return ended_if_due(evolve(report, rows=rows), now)


def _ended(report: UploadReport, now: float) -> UploadReport:
    return evolve(report, ended_at=now, needs_notice=bool(report.failed and report.copy))


def _counted(report: UploadReport, result: Result | None, rows: int) -> UploadReport:
    if not result or result.outcome == "delivered":
        return report
    if result.outcome == "repeated":
        return evolve(report, repeated=report.repeated + rows)
    signature, causes = digest([result.code, pattern_of(result.cause)])[:8], dict(report.causes)
    # Kinds are never removed, so a row is taken from the same count to which it was added.
    if known := causes.get(signature):
        causes[signature] = evolve(known, rows=known.rows + rows)
    elif len(causes) < MAX_CAUSES:
        causes[signature] = CauseCount(masked_text(result.cause, EXAMPLE_LENGTH), rows)
    return evolve(report, failed=report.failed + rows, causes=causes)
