"""Joins an upload's kept answers to its rows."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import jmespath
from attrs import define
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from sluice.ports import SluiceError
from sluice.processor.files.model import Row
from sluice.processor.files.rejects import Annotated
from sluice.processor.kept.state import Answers, target_of
from sluice.processor.uploads.copies import PART_ROWS
from sluice.processor.uploads.state import UploadReport
from sluice_cli.services.progress import Advanced, OnProgress, ignore
from sluice_cli.services.uploads.answer_table import AnswerTable
from sluice_cli.services.uploads.service import UploadService

READS_AT_ONCE = 16
NOT_KEPT = "No answer is stored for this row."


@define
class Counts:
    rows: int = 0
    answered: int = 0
    not_kept: int = 0
    """The rows that were delivered, and have no answer."""
    shared: int = 0
    """The rows that have the whole answer of their batch."""


def joined_rows(
    service: UploadService,
    report: UploadReport,
    counts: Counts,
    items: str | None = None,
    on_progress: OnProgress = ignore,
) -> Iterator[Annotated]:
    """Yields every row in order, and counts it. `items` names the list in a batch's answer."""
    path, key = _compiled(items) if items else None, report.upload.key
    if report.state == "refused":
        raise SluiceError(f"{key!r} was refused as a whole, so it has no answers. {report.reason}")
    if report.rows is None:
        raise SluiceError(f"The processor has not read {key!r}, so it has no answers.")
    with closing(AnswerTable()) as table:
        _download(service, report, table, path, on_progress)
        for each in service.rows(report):
            found = table.columns_of(each.index, each.row.number)
            is_missing = not found and each.outcome in ("delivered", "repeated")
            counts.rows += 1
            counts.answered += bool(found)
            counts.not_kept += is_missing
            counts.shared += "sluice_position" in found
            reason = NOT_KEPT if is_missing else each.cause or found.get("sluice_reason", "")
            columns = {"sluice_row": str(each.row.number), "sluice_outcome": each.outcome}
            columns |= dict.fromkeys(["sluice_status", "sluice_answer", "sluice_reason"], "")
            row = each.row if report.copy else Row(0, columns=("file",), cells=[str(report.upload)])
            yield row, columns | found | {"sluice_reason": reason}
            if counts.rows % PART_ROWS == 0 or counts.rows == report.rows:
                on_progress(Advanced("Joining rows", counts.rows, report.rows))


def _download(
    service: UploadService,
    report: UploadReport,
    table: AnswerTable,
    path: ParsedResult | None,
    on_progress: OnProgress,
) -> None:
    answers = Answers(service.archive)
    table.want(answers.names(report.id), is_own=True)
    for index, result in service.reports.results(report) if report.repeated else ():
        if result.answer:
            table.add_repeat(index, result.answer)
            table.want([target_of(result.answer)[0]], is_own=False)
    wanted, total, done = table.wanted(), table.count_wanted(), 0
    with ThreadPoolExecutor(READS_AT_ONCE) as pool:
        while some := dict(islice(wanted, READS_AT_ONCE)):
            for name, found in zip(some, pool.map(answers.load, some), strict=True):
                if found:  # An earlier upload's answer may have expired.
                    table.add(name, *found, path, is_own=some[name])
            on_progress(Advanced("Reading answers", done := done + len(some), total))


def _compiled(items: str) -> ParsedResult:
    try:
        return jmespath.compile(items)
    except JMESPathError:
        raise SluiceError(
            "--items must be a JMESPath expression, such as data.results, or @ for the whole body."
        ) from None
