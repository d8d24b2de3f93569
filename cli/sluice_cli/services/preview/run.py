"""Takes a file through the processor's own steps, as if the API accepted every call.

It follows `uploads/messages.py`, and then `attempt.py` or `batches/sender.py`. A test compares its
requests with those that the processor sends.
"""

import hashlib
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import IO

from attrs import define, evolve, frozen

from sluice.jobs.job import Failure, Job
from sluice.ports import ObjectFacts, SluiceError, Upload
from sluice.processor import rates
from sluice.processor.api import requests
from sluice.processor.api.exchange import Request
from sluice.processor.api.requests import Prepared
from sluice.processor.batches import batch, bundles, packing, progress
from sluice.processor.batches.packing import Candidate
from sluice.processor.files import content, rows
from sluice.processor.payload import Task, keyed
from sluice.processor.uploads.messages import line_of
from sluice_cli.services.preview.repeats import Dropped, Repeats
from sluice_cli.services.preview.secrets import Masker
from sluice_cli.services.preview.setup import Setup
from sluice_cli.services.progress import Advanced, OnProgress, ignore
from sluice_cli.services.uploads.inbox import content_type_of

CHUNK = 1024 * 1024
PROGRESS_EVERY = 500
UPLOAD_KEY = "UPLOAD"  # The real one is made from the object's version.


@frozen
class Call:
    request: Request
    """Its secrets are masked. A file's bytes are streamed."""
    rows: Sequence[int]
    """It is empty if the file is not read as rows."""


@frozen
class Failed:
    row: int
    cause: str


Outcome = Call | Failed | Dropped


@define
class Totals:
    calls: int = 0
    sent: int = 0
    failed: int = 0
    dropped: int = 0
    cost: float = 0.0


@frozen
class _File:
    """The local file, in the place of an object in S3."""

    source: IO[bytes]

    def describe(self, upload: Upload) -> ObjectFacts:
        etag = hashlib.md5(usedforsecurity=False)
        for chunk in self.chunks(upload, ""):
            etag.update(chunk)
        return ObjectFacts(etag.hexdigest(), self.source.tell(), content_type_of(upload.key))

    def chunks(self, upload: Upload, etag: str) -> Generator[bytes, None, None]:
        self.source.seek(0)
        yield from iter(partial(self.source.read, CHUNK), b"")


class Preview:
    def __init__(self, source: IO[bytes], setup: Setup) -> None:
        """`source` must be seekable. Raises SluiceError if the file would be refused whole."""
        file, upload = _File(source), setup.upload
        self._setup, self._settings, self._masker = setup, setup.settings, Masker(setup)
        self._content = content.Content(file, upload, file.describe(upload))
        self._whole: Prepared | None = None
        self._last_row = 0
        self.totals = Totals()
        """What `outcomes` has yielded so far."""
        try:
            if self._settings.payload == "rows":
                self._last_row = max((row.number for row in self._rows()), default=0)
            else:
                self._whole = self._prepare_whole()
        except (rows.BadFile, Failure) as error:
            raise SluiceError(f"{upload.key} would be refused. {error}") from None

    def outcomes(self, on_progress: OnProgress = ignore) -> Iterator[Outcome]:
        """Yields the calls in order. The rows that are not sent are in order too."""
        if self._whole:
            yield self._call(self._whole, [])
            return
        size = self._settings.batch_size

        def numbered() -> Iterator[tuple[int, rows.Row]]:
            for index, row in enumerate(self._rows()):
                if row.number == self._last_row or not index % PROGRESS_EVERY:
                    on_progress(Advanced("Reading", row.number, self._last_row))
                yield index, row

        with closing(Repeats(self._settings, UPLOAD_KEY)) as repeats:
            for _, bundle in groupby(numbered(), lambda pair: pair[0] // size):
                unsent: list[Failed | Dropped] = []
                for outcome in self._bundle((row for _, row in bundle), repeats):
                    if isinstance(outcome, Call):
                        yield outcome
                    else:
                        unsent.append(outcome)
                self.totals.failed += sum(isinstance(each, Failed) for each in unsent)
                self.totals.dropped += sum(isinstance(each, Dropped) for each in unsent)
                yield from sorted(unsent, key=lambda each: each.row)

    @property
    def seconds(self) -> float | None:
        """The least time that the calls so far need. It is None if no limit is set."""
        rate, cost_rate, totals = self._settings.rate, self._settings.cost_rate, self.totals
        if rate == cost_rate == rates.NO_LIMIT:
            return None
        return rates.seconds_for(totals.calls, totals.cost, rate, cost_rate)

    def _prepare_whole(self) -> Prepared:
        job, found = Job(UPLOAD_KEY), self._content
        reference = content.with_reference(job, found)
        if self._settings.payload == "reference":
            return requests.prepare_record(reference, self._settings)
        return requests.prepare_bytes(
            content.with_bytes(job, found), reference.data, self._settings
        )

    def _rows(self) -> Iterator[rows.Row]:
        found, layout = self._content, rows.Layout.of(self._settings)
        return rows.read_upload(found, found.facts.size, found.upload.key, layout)

    def _bundle(self, own: Iterable[rows.Row], repeats: Repeats) -> Iterator[Outcome]:
        origin, unreadable = bundles.Origin(UPLOAD_KEY, self._setup.upload), []

        def lines() -> Iterator[bundles.Line]:
            for row in own:
                if line := line_of(row, UPLOAD_KEY, self._setup.upload):
                    yield line
                else:
                    unreadable.append(Failed(row.number, row.problem or rows.REFUSED_BY_SQS))

        for bundle in bundles.pack(lines(), self._settings.batch_size):
            candidates = []
            for line in bundle:
                try:
                    found = self._candidate(batch.job_of(origin, line), line.number, repeats)
                except Failure as failure:
                    yield Failed(line.number, failure.reason)
                    continue
                if isinstance(found, Dropped):
                    yield found
                else:
                    candidates.append(found)
            yield from self._calls(
                batch.name_of(origin, bundles.body_of(bundle)), candidates, repeats
            )
        yield from unreadable

    def _candidate(self, job: Job, row: int, repeats: Repeats) -> Candidate | Dropped:
        job = keyed(Task(job), self._settings.idempotency_key).job
        # Without batches, a repeat is dropped before it is mapped.
        if not self._settings.has_batches and isinstance(repeat := repeats.admit(job), Dropped):
            return repeat
        return Candidate(row, job, requests.item_of(job, self._settings))

    def _calls(
        self, name: str, waiting: Sequence[Candidate], repeats: Repeats
    ) -> Iterator[Outcome]:
        while chosen := packing.next_call(waiting, self._settings, in_order=self._setup.is_fifo):
            taken = {each.index for each in chosen}
            waiting = [each for each in waiting if each.index not in taken]
            kept, sent = [], []
            for each in chosen:
                if isinstance(job := repeats.admit(each.job), Dropped):
                    yield job
                else:
                    kept.append(each)
                    sent.append(evolve(each, job=job))
            if not kept:
                continue
            try:
                prepared = packing.prepare(sent, self._settings, name)
            except Failure as failure:
                yield from self._in_halves(name, kept, failure, repeats)
                continue
            for each, as_sent in zip(kept, sent, strict=True):
                repeats.record(each.job, as_sent.job.key)
            yield self._call(prepared, [each.index for each in kept])

    def _in_halves(
        self, name: str, chosen: Sequence[Candidate], failure: Failure, repeats: Repeats
    ) -> Iterator[Outcome]:
        whole = progress.start(len(chosen))
        if not progress.can_be_halved(whole, failure.code):
            yield from (Failed(each.index, failure.reason) for each in chosen)
            return
        for half in progress.halved(whole).parts:
            yield from self._calls(name, [chosen[at] for at in half.records], repeats)

    def _call(self, prepared: Prepared, numbers: list[int]) -> Call:
        self.totals.calls += 1
        self.totals.sent += len(numbers)
        self.totals.cost += prepared.cost
        return Call(self._masker.request(prepared, time.time()), numbers)
