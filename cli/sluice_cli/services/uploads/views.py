"""Describes uploads from their reports alone, so a large file takes no longer than a small one."""

from contextlib import suppress
from itertools import islice

from attrs import frozen

from sluice.masking import masked_text
from sluice.ports import SluiceError
from sluice.processor import status as processor
from sluice.processor.settings import Settings
from sluice.processor.uploads import status
from sluice.processor.uploads.state import CauseCount, State, UploadReport
from sluice.settings import BadSetting, load
from sluice_cli.services.progress import Note, OnProgress, ignore
from sluice_cli.services.uploads.service import UPLOADS_COMPARED, UploadService

RESULTS_READ, FAILED_ROWS_SHOWN, CAUSE_LENGTH = 1000, 20, 300


@frozen
class UploadList:
    uploads: list[UploadReport]
    has_more: bool


@frozen
class Processor:
    """What the processor does to all jobs, and so to every open upload."""

    status: processor.Status
    bad_settings: list[str]
    is_paused_by_setting: bool
    capacity: processor.Capacity | None
    """It is None while the processor is stopped, as nobody knows for how long."""


@frozen
class UploadView:
    report: UploadReport
    causes: list[CauseCount]
    """With the commonest first. They are masked."""
    others: list[UploadReport]
    """The other uploads of the same key, with the newest first."""
    holds: status.Holds
    processor: Processor | None
    """It is None if the upload has ended, or if the processor's state could not be read."""
    finishes_at: float | None

    @property
    def failed_otherwise(self) -> int:
        """The failed rows whose causes the report had no room for."""
        return self.report.failed - sum(cause.rows for cause in self.causes)


@frozen
class FailedRows:
    rows: list[tuple[int, str]]
    """The number and the masked cause of each."""
    next: int | None
    """The index after which to look for more, if there may be any."""


def list_uploads(
    service: UploadService,
    limit: int,
    state: State | None = None,
    key: str | None = None,
    *,
    may_be_partial: bool = False,
) -> UploadList:
    """The newest come first. A part of a key is looked for only among the recent uploads."""
    reports = service.newest_first() if key is None else service.of_key(key)
    if key and may_be_partial and not reports:
        recent = islice(service.newest_first(), UPLOADS_COMPARED)
        reports = (each for each in recent if key.casefold() in each.upload.key.casefold())
    found = list(islice((each for each in reports if state in (None, each.state)), limit + 1))
    return UploadList(found[:limit], len(found) > limit)


def show_upload(
    service: UploadService, report: UploadReport, on_progress: OnProgress = ignore
) -> UploadView:
    now, uploads, found, finishes_at = service.clock.time(), [], None, None
    if not report.has_ended:
        uploads = status.open_uploads(service.reports, now)
        try:
            found = _processor(service, now)
        except SluiceError as error:
            on_progress(Note(f"The finish time is not known. {error}", is_warning=True))
    if found and found.capacity:
        finishes_at = status.finish_time(report, uploads, found.capacity, now)
    causes = report.commonest_causes
    others = [each for each in service.of_key(report.upload.key) if each.id != report.id]
    return UploadView(report, causes, others, status.holds(report, uploads), found, finishes_at)


def finish_times(service: UploadService) -> dict[str, float | None]:
    """For each open upload, by its id. The time is None if it is not known."""
    now = service.clock.time()
    uploads = status.open_uploads(service.reports, now)
    with suppress(SluiceError):
        if uploads and (capacity := _processor(service, now).capacity):
            return {each.id: status.finish_time(each, uploads, capacity, now) for each in uploads}
    return {}


def failed_rows(service: UploadService, report: UploadReport, after: int | None) -> FailedRows:
    """Makes one call. A page may be short, as the results of repeated rows are stored with them."""
    results = list(islice(service.reports.results(report, after, RESULTS_READ), RESULTS_READ))
    failed = [(index, result) for index, result in results if result.outcome == "failed"]
    shown = failed[:FAILED_ROWS_SHOWN]
    last = results[-1][0] if len(results) == RESULTS_READ else None
    if failed[FAILED_ROWS_SHOWN:]:
        last = shown[-1][0]
    return FailedRows(
        [(each.row, masked_text(each.cause, CAUSE_LENGTH)) for _, each in shown], last
    )


def _processor(service: UploadService, now: float) -> Processor:
    found = processor.read(service.store, now)
    try:
        settings = load(Settings, service.parameters)
    except BadSetting as error:
        return Processor(found, error.names, is_paused_by_setting=False, capacity=None)
    capacity = found.capacity(settings, service.concurrency, now)
    is_stopped = settings.paused or found.outage is not None
    return Processor(found, [], settings.paused, None if is_stopped else capacity)
