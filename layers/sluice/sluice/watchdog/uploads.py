"""Finds the uploads that have stalled.

An upload's rows are queued only as its earlier ones finish. If those messages are lost, as in a
purge, nothing is left to move it on, and the job queue looks healthy.
"""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sluice.processor.uploads.state import UploadReport

STALLED_AFTER = 600.0
CHECK_EVERY = 5  # minutes


def is_check_due(now: float) -> bool:
    """The clock decides, as remembering the last check would cost an idle stack a write."""
    return now // 60 % CHECK_EVERY == 0


def stale(reports: Iterable["UploadReport"], now: float) -> Iterator["UploadReport"]:
    """Those that should be moving, and have not moved. `reports` has the oldest first."""
    held_groups = set()
    for report in reports:
        if report.has_ended or report.expires_at <= now:
            continue
        is_held = report.group in held_groups
        if report.group:
            held_groups.add(report.group)
        moved_at = max(report.arrived_at, report.feed.queued_at, report.feed.tried_at)
        should_move = report.state == "sending" and report.rows is not None and not is_held
        if should_move and now - moved_at >= STALLED_AFTER:
            yield report
