"""What an invocation has learned about one upload, and has not stored yet."""

from collections.abc import Callable, Mapping

from attrs import Factory, define, evolve

from sluice.processor.uploads import accounting, window
from sluice.processor.uploads.state import Result, UploadReport


@define
class News:
    known: UploadReport
    """The report as it was last read, or a new one if there was none."""
    changes: list[Callable[[UploadReport], UploadReport]] = Factory(list)
    results: dict[int, Result] = Factory(dict)
    of_event: Result | None = None
    """What became of the upload's own event."""

    def changed(self, report: UploadReport) -> UploadReport:
        for change in self.changes:
            report = change(report)
        return report

    def applied_to(
        self, report: UploadReport, results: Mapping[int, Result], now: float
    ) -> tuple[UploadReport, Mapping[int, Result]]:
        """Returns the changed report, with the results that are still to be counted in it."""
        report = self.changed(report)
        if not self.of_event:
            return report, results
        if report.rows is not None and not report.copy:
            return report, {0: self.of_event}
        return accounting.ended_unread(report, self.of_event, now), results

    def forecast(self, report: UploadReport, now: float) -> UploadReport:
        """The report's progress once this is stored. Its counts of failures are not updated."""
        report = window.with_tried(self.changed(report), self.results, now)
        return evolve(report, settled=report.settled.with_rows(self.results))
