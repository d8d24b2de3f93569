"""What an operator can do to one upload. Each returns the new report, and can be run again.

An upload that has ended is returned as it is.
"""

from sluice.ports import Queue
from sluice.processor.uploads import accounting, tickets
from sluice.processor.uploads.state import Reports, UploadReport


def pause(reports: Reports, report: UploadReport) -> UploadReport:
    return reports.update(report, lambda old: (accounting.paused(old), {}))


def resume(reports: Reports, queue: Queue, report: UploadReport, now: float) -> UploadReport:
    """It also restarts an upload that is not paused, but whose messages were purged."""
    return _woken(queue, reports.update(report, lambda old: (accounting.resumed(old, now), {})))


def cancel(reports: Reports, queue: Queue, report: UploadReport, now: float) -> UploadReport:
    return _woken(queue, reports.update(report, lambda old: (accounting.cancelled(old, now), {})))


def _woken(queue: Queue, report: UploadReport) -> UploadReport:
    """The queue may be empty, and then nothing else would feed this upload or the next."""
    if report.order:
        tickets.wake_up(queue)
    return report
