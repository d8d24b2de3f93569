"""Searches each place in flat memory, and records what it could not search. It changes nothing."""

import heapq
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, takewhile
from typing import Literal

from attrs import Factory, define, evolve, frozen

from sluice.aws.calls import CONFIG
from sluice.aws.claims import REMEMBER_FOR, DynamoClaims
from sluice.inspector.grouping import masked_or_hidden
from sluice.jobs.keys import digest
from sluice.masking import masked_body, masked_text
from sluice.ports import SluiceError
from sluice.processor.uploads import status
from sluice.processor.uploads.state import UploadReport
from sluice_cli.services.dead_letters import search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.dead_letters.views import CHARACTERS_LISTED, letter_view
from sluice_cli.services.find.matching import Matcher, matcher
from sluice_cli.services.progress import OnProgress, Working, ignore
from sluice_cli.services.stack import Stack
from sluice_cli.services.uploads.service import UploadService

MAX_LETTERS = 20_000  # Each takes a call to S3.
SINGLE_JOBS = (
    "The content of jobs that came from no file, unless they are dead letters. "
    f"A delivered job's key is kept for {REMEMBER_FOR // 86400} days."
)
WHOLE_FILES = "The content of files that were sent whole, were refused, or have not been read."


@frozen
class Match:
    kind: Literal["upload", "row", "job", "letter"]
    outcome: str
    """An upload's state, or else delivered, repeated, failed, waiting or cancelled."""
    at: float | None = None
    """When the upload arrived, the job was delivered, or the letter was collected."""
    cause: str = ""
    content: str = ""
    """It is masked, as is the cause."""
    report: UploadReport | None = None
    row: int | None = None
    group: str | None = None
    archive: str | None = None
    """The S3 URL of the whole letter."""


@define
class Found:
    matches: list[Match] = Factory(list)
    has_more: bool = False
    not_searched: dict[str, None] = Factory(dict)
    """Sentences, each once and in order."""
    errors: list[str] = Factory(list)


def find(
    stack: Stack,
    typed: str,
    days: int,
    limit: int,
    on_progress: OnProgress = ignore,
    *,
    is_partial: bool = False,
) -> Found:
    """Each place gives up to `limit` matches. One that cannot be read does not stop the others."""
    holds, parts = matcher(typed, is_partial=is_partial), stack.parts()
    since = time.time() - days * 86400
    run = _Search(stack, typed.strip(), is_partial, holds, days, since, on_progress)
    places = {
        "Uploads": ("processor", run.uploads),
        "Job keys": ("processor", run.job_keys),
        "Dead letters": ("inspector", run.letters),
    }
    for name, (part, matches) in places.items():
        if part in parts:
            run.collect(name, matches, limit)
        else:
            run.leave_out(f"{name}, as the {part} is switched off.")
    return run.found


@frozen
class _Search:
    stack: Stack
    typed: str
    is_partial: bool
    holds: Matcher
    days: int
    since: float
    on_progress: OnProgress
    found: Found = Factory(Found)

    def collect(self, name: str, look: Callable[[], Iterator[Match]], limit: int) -> None:
        self.on_progress(Working(f"Searching {name.lower()}"))
        try:
            self.found.matches.extend(islice(matches := look(), limit))
            self.found.has_more |= next(matches, None) is not None
        except SluiceError as error:
            self._failed(name, error)

    def leave_out(self, sentence: str) -> None:
        self.found.not_searched[sentence] = None

    def uploads(self) -> Iterator[Match]:
        if not (service := UploadService.if_deployed(self.stack)):
            self.leave_out("Uploads, as this stack keeps no reports. Deploy this release to it.")
            return
        self.leave_out(f"Ended uploads that arrived more than {self.days:,} days ago.")
        recent = takewhile(lambda each: each.arrived_at >= self.since, service.newest_first())
        still_open = status.open_uploads(service.reports, time.time())
        older = (each for each in reversed(still_open) if each.arrived_at < self.since)
        for report in chain(recent, older):
            if self.holds(report.upload.key) or self.typed in (report.id, report.short_id):
                yield Match(
                    "upload", report.state, report.arrived_at, _cause(report), report=report
                )
            if report.copy and report.rows is not None:
                yield from self._rows(service, report)
            else:
                self.leave_out(WHOLE_FILES)

    def job_keys(self) -> Iterator[Match]:
        self.leave_out(SINGLE_JOBS)
        if any(each.report and each.report.id == self.typed for each in self.found.matches):
            return  # That key is done as soon as the file has been read.
        client = self.stack.session.client("dynamodb", config=CONFIG)
        claims = DynamoClaims(client, self.stack.variables_of("Processor")["TABLE_NAME"])
        for key in (self.typed, digest(self.typed)):  # A key with a space is stored as its digest.
            if claim := claims.look_up(key):
                yield Match("job", "delivered" if claim.done_at else "waiting", claim.done_at)

    def letters(self) -> Iterator[Match]:
        service = DeadLetterService.of(self.stack)
        wanted = search.Filter(self.typed, is_whole_word=not self.is_partial)
        entries = search.candidates(service, groups := service.groups(), wanted)
        newest = heapq.nlargest(MAX_LETTERS + 1, entries, key=lambda entry: entry.collected_at)
        self.leave_out("Dead letters that the inspector has not collected.")
        if len(newest) > MAX_LETTERS:
            self.leave_out(f"Dead letters before the newest {MAX_LETTERS:,}.")
        for each in search.read(service, groups, newest[:MAX_LETTERS], wanted):
            view = letter_view(service, each, CHARACTERS_LISTED)
            match = Match("letter", "failed", each.entry.collected_at, view.cause, view.body)
            yield evolve(match, group=each.group.id, archive=view.archive)

    def _rows(self, service: UploadService, report: UploadReport) -> Iterator[Match]:
        """Without `idempotency_key`, the API knows a row by the key UPLOAD.ROW."""
        as_key = re.fullmatch(rf"{report.id}\.([0-9]{{1,9}})", self.typed)
        number = int(as_key[1]) if as_key else None
        on_error = partial(self._failed, f"Some rows of {report.upload}")
        for part in status.parts(service.copies, report, on_error):
            self.on_progress(Working(f"Searching rows of {report.short_id}: {part.first:,}"))
            chosen = [
                (index, row)
                for index, row in enumerate(part.rows(), part.first)
                if row.number == number or self.holds("\0".join((row.raw, *row.cells)))
            ]
            for each in status.some_rows(service.reports, report, chosen):
                match = Match("row", each.outcome, report.arrived_at, each.cause, each.row.text)
                yield evolve(_masked(match), report=report, row=each.row.number)

    def _failed(self, name: str, error: SluiceError) -> None:
        self.found.errors.append(str(error))
        if not any(sentence.startswith(f"{name}: ") for sentence in self.found.not_searched):
            self.leave_out(f"{name}: {error}")


def _cause(report: UploadReport) -> str:
    """A file that is sent whole has no row to carry its cause."""
    causes = (cause.example for cause in report.causes.values() if cause.rows and not report.copy)
    return next(causes, report.reason)


def _masked(match: Match) -> Match:
    cause = masked_or_hidden(masked_text, match.cause, CHARACTERS_LISTED)
    content = masked_or_hidden(masked_body, match.content, CHARACTERS_LISTED)
    return evolve(match, cause=cause, content=content)
