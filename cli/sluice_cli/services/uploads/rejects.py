"""Writes an upload's failed rows to a file that can be corrected and uploaded again."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from attrs import frozen

from sluice.ports import SluiceError
from sluice.processor.files.rejects import EXTRA, Annotated, has_extra
from sluice.processor.uploads.copies import PART_ROWS
from sluice.processor.uploads.state import UploadReport
from sluice_cli.services.progress import Advanced, OnProgress, ignore
from sluice_cli.services.uploads.output import save_rows
from sluice_cli.services.uploads.service import UploadService

CANCELLED = "The upload was cancelled before this row was delivered."


@frozen
class Written:
    failed: int
    cancelled: int


def write_rejects(
    service: UploadService,
    report: UploadReport,
    path: Path,
    on_progress: OnProgress = ignore,
    *,
    with_cancelled: bool = False,
) -> Written:
    """Nothing is masked. With no such rows, the file still replaces any older one."""
    total, counts = _rows_in(report), Counter[str]()
    wanted = ("failed", "cancelled") if with_cancelled else ("failed",)

    def rejects() -> Iterator[Annotated]:
        if not (report.failed or (with_cancelled and report.cancelled)):
            return
        for done, each in enumerate(service.rows(report), 1):
            if each.outcome in wanted:
                counts[each.outcome] += 1
                reason = each.cause if each.outcome == "failed" else CANCELLED
                if has_extra(each.row) and EXTRA not in reason:
                    reason += f" When you have corrected it, empty {EXTRA}."
                yield each.row, {"sluice_row": str(each.row.number), "sluice_reason": reason}
            if done % PART_ROWS == 0 or done == total:
                on_progress(Advanced("Reading rows", done, total))

    save_rows(path, rejects())
    return Written(counts["failed"], counts["cancelled"])


def _rows_in(report: UploadReport) -> int:
    key = report.upload.key
    if report.state == "refused":
        raise SluiceError(f"{key!r} was refused as a whole, so it has no rows. {report.reason}")
    if report.rows is None:
        raise SluiceError(f"The processor has not read {key!r}, so it has no rows to write.")
    if not report.copy:
        raise SluiceError(f"{key!r} is sent whole, so it has no rows. See: sluice upload show")
    return report.rows
