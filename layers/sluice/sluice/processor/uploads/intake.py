"""`payload=rows`: copies a file's rows to Sluice's own storage, and carries on after a kill.

The upload is opened only once the last row is copied, so a file with a late fault sends nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from attrs import astuple, evolve, frozen

from sluice.jobs.job import GiveUp
from sluice.jobs.keys import digest
from sluice.jobs.outcomes import Wait
from sluice.ports import CallFailed, Clock, Message
from sluice.processor.files import rows
from sluice.processor.files.content import Content
from sluice.processor.settings import Settings
from sluice.processor.state import FileProgress, JobState
from sluice.processor.uploads import accounting, copies
from sluice.processor.uploads.copies import Copies
from sluice.processor.uploads.state import DELIVERED, Change, Copy, Reports, UploadReport, order_of

TIME_TO_FINISH = 30.0
SAVE_EVERY = 20.0
MAX_TRIES = 6
TIME_FOR_A_TRY = 200.0  # With less left, the other messages of the invocation may be to blame.
TOO_SLOW = "It cannot be read in the function's time and memory. Split it, or save it as CSV."


@frozen
class Intake:
    _reports: Reports
    _copies: Copies
    _state: JobState
    _clock: Clock
    _deadline: float

    def read(
        self, content: Content, known: UploadReport, message: Message, settings: Settings
    ) -> Wait | GiveUp | None:
        """Returns None once the upload is open, or has been cancelled."""
        layout = rows.Layout.of(settings)
        counts = self._deadline - self._clock.time() >= TIME_FOR_A_TRY
        begun = partial(_begun, new=known, layout=digest(astuple(layout)), counts=counts)
        report = self._reports.update(known, begun)
        if not report.copy or report.rows is not None or report.state == "cancelled":
            return None
        # The first release queued rows without a report, and may have got halfway.
        queued = self._state.load(FileProgress, report.id).last_row or 0
        try:
            if report.copy.tries > MAX_TRIES:
                raise rows.BadFile(TOO_SLOW)
            found = rows.read_upload(content, content.facts.size, content.upload.key, layout)
            copy = self._copy((r for r in self._in_time(found) if r.number > queued), report)
        except TimeoutError:
            return Wait("The rest of the file needs another invocation")
        except rows.BadFile as error:
            return GiveUp(f"{error} ({content.upload})", code="bad-file")
        except Exception:  # The file is not at fault, so this try does not count.
            with suppress(CallFailed):
                self._save(report, evolve(report.copy, tries=0))
            raise

        def open_upload(old: UploadReport) -> Change:
            size, now = settings.batch_size if settings.has_batches else 0, self._clock.time()
            new = evolve(old, copy=copy, feed=evolve(old.feed, bundle_size=size))
            found_as = content.upload if content.upload != old.upload else None
            new = evolve(new, order=order_of(message, now), group=known.group, found_as=found_as)
            new = evolve(new, reason=accounting.NOT_COUNTED) if queued else new
            return old if old.rows is not None else accounting.opened(new, copy.rows, now), {}

        self._reports.update(report, open_upload)
        return None

    def _copy(self, found: Iterator[rows.Row], report: UploadReport) -> Copy:
        assert report.copy
        copy, saved_at = report.copy, self._clock.time()
        try:
            for part in copies.in_parts(islice(found, copy.rows, None)):
                self._copies.save(report.id, copy.parts, copy.rows, part)
                copy = Copy(copy.layout, copy.rows + len(part), copy.parts + 1)
                if self._clock.time() - saved_at >= SAVE_EVERY:
                    self._save(report, copy)
                    saved_at = self._clock.time()
        except TimeoutError:
            self._save(report, copy)
            raise
        return copy

    def _in_time(self, found: Iterator[rows.Row]) -> Iterator[rows.Row]:
        for row in found:
            if self._clock.time() > self._deadline - TIME_TO_FINISH:
                raise TimeoutError
            yield row

    def _save(self, report: UploadReport, copy: Copy) -> None:
        self._reports.update(report, lambda old: (evolve(old, copy=copy), {}))


def _begun(report: UploadReport, new: UploadReport, layout: str, *, counts: bool) -> Change:
    if (report.copy and report.rows is not None) or report.state == "cancelled":
        return report, {}
    # A file that failed when it was sent whole may be retried after `payload` has been corrected.
    results = {0: DELIVERED} if report.failed else {}
    if report.has_ended:
        report = new  # Its 90 days count from the retry.
    copy = report.copy if report.copy and report.copy.layout == layout else Copy(layout)
    return evolve(report, rows=None, copy=evolve(copy, tries=copy.tries + counts)), results
