"""How an upload's report changes.

Each row is counted once, however often its result is recorded. A result can only improve: a failed
row may be delivered later, and a delivered row never fails.
"""

from collections.abc import Mapping

from attrs import evolve

from sluice.jobs.keys import digest
from sluice.letters import MAX_DETAIL, Cause
from sluice.masking import masked_text
from sluice.processor.revisions import RepeatedKey
from sluice.processor.settings import MaxFailed
from sluice.processor.uploads.state import (
    DELIVERED,
    MUST_END_WITHIN,
    REPEATED,
    CauseCount,
    Change,
    Copy,
    Mark,
    Result,
    UploadReport,
)
from sluice.signatures import pattern_of

MAX_CAUSES, EXAMPLE_LENGTH, REASON_LENGTH = 10, 200, 600
MARK_EVERY = 600.0  # So the pace is that of the last 10 to 20 minutes.
NO_ROWS = "It has no rows. The first line of a table is its header, unless `columns` is set."
NOT_COUNTED = "Rows that an earlier release of Sluice had queued are not counted."
CHANGED_NOT_SENT = "Its key had been delivered with other content, and `send_changed` is false."
_RANKS = {"failed": 0, "repeated": 1, "delivered": 2}


def with_results(
    report: UploadReport, results: Mapping[int, Result], earlier: Mapping[int, Result], now: float
) -> Change:
    """`earlier` has the stored results of those rows that already have one."""
    if not results:
        return report, {}
    changed, had_failures = {}, bool(report.failed)
    for at, result in results.items():
        old = earlier.get(at)
        if better(old, result) == (old or DELIVERED):
            continue
        report, changed[at] = _counted(_counted(report, old, -1), result, 1), result
    failures = sum(each.outcome == "failed" for at, each in changed.items() if at not in earlier)
    settled = report.settled.with_rows(results)
    report = evolve(report, settled=settled, new_failures=report.new_failures + failures)
    if report.has_ended and failures and not had_failures:  # A call was under way at the cancel.
        report = evolve(report, needs_notice=bool(report.copy))
    if not report.marks or now - report.marks[-1].at >= MARK_EVERY:
        report = evolve(report, marks=(*report.marks[-1:], Mark(now, len(report.settled))))
    return ended_if_due(report, now), changed


def better(old: Result | None, new: Result) -> Result:
    return old if old and _RANKS[old.outcome] > _RANKS[new.outcome] else new


def success(how: str | RepeatedKey, row: int) -> Result:
    """For a job that ended without a letter. A changed record's content never reached the API."""
    if how == "ChangedNotSent":
        return Result("failed", "changed-not-sent", CHANGED_NOT_SENT, row)
    return evolve(REPEATED, answer=how.answer) if isinstance(how, RepeatedKey) else DELIVERED


def failure(cause: Cause, row: int) -> Result:
    return Result("failed", cause.code, cause.detail[:MAX_DETAIL], row)


def closed_if_done(report: UploadReport) -> UploadReport:
    """An upload stays among the open ones until its summary has been sent."""
    return evolve(report, order="") if report.has_ended and not report.needs_notice else report


def ended_if_due(report: UploadReport, now: float) -> UploadReport:
    if report.has_ended or report.rows is None:
        return report
    if not report.waiting:
        reason = report.reason if report.state == "sending" else ""
        return _ended(evolve(report, state="finished", reason=reason), now)
    if now - report.arrived_at >= MUST_END_WITHIN:
        reason = f"It did not finish within {MUST_END_WITHIN // 86400} days."
        return evolve(cancelled(report, now), reason=reason, needs_notice=True)
    return report


def paused_if_failing(report: UploadReport, limit: MaxFailed | None) -> UploadReport:
    """The rows that failed before a resume are not counted, or it would pause again at once."""
    failed = report.new_failures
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
    return evolve(
        restarted(report),
        state="sending",
        reason="",
        needs_notice=False,
        new_failures=0,
        marks=(Mark(now, len(report.settled)),),
    )


def restarted(report: UploadReport) -> UploadReport:
    """Replaces every message of the upload, even those that wait for a retry."""
    feed = evolve(report.feed, tried=report.settled, restarted_in=report.feed.generation + 1)
    return requeued(evolve(report, feed=feed))


def requeued(report: UploadReport) -> UploadReport:
    """Replaces the messages of the rows that have not been tried. It is always safe."""
    feed = report.feed
    first = feed.start_of_bundle(feed.tried.below)
    feed = evolve(feed, queued=min(first, feed.queued), generation=feed.generation + 1, handoffs=())
    return evolve(report, feed=feed)


def cancelled(report: UploadReport, now: float) -> UploadReport:
    if report.has_ended:
        return report
    return _ended(evolve(report, state="cancelled", reason=""), now)


def ended_unread(report: UploadReport, result: Result, now: float) -> UploadReport:
    """For a file of rows whose event is finished. A refusal needs no notice beside its letter."""
    if report.rows is not None or report.state == "cancelled":
        return report
    if result.outcome != "failed":
        return evolve(opened(evolve(report, copy=Copy()), 0, now), reason=NOT_COUNTED)
    reason = masked_text(result.cause, REASON_LENGTH)
    return evolve(report, state="refused", reason=reason, ended_at=now)


def opened_whole(report: UploadReport, now: float) -> UploadReport:
    return report if report.rows is not None else opened(evolve(report, copy=None), 1, now)


def opened(report: UploadReport, rows: int, now: float) -> UploadReport:
    """For a file that has been read, which may be a refused file whose letter was retried."""
    if report.rows is not None:
        return report
    if report.state == "refused":
        report = evolve(report, state="sending", reason="", ended_at=None)
    reason = report.reason or ("" if rows else NO_ROWS)
    return ended_if_due(evolve(report, rows=rows, reason=reason), now)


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
        causes[signature] = CauseCount(masked_text(result.cause, EXAMPLE_LENGTH), rows, result.row)
    return evolve(report, failed=report.failed + rows, causes=causes)
