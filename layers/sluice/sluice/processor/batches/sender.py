"""Sends a batch, call by call, until each record is finished or has to wait.

    choose and claim -> store "open" -> call -> store the outcome -> settle claims, send letters

A kill before the outcome is stored leaves the call open. It is then repeated with the same records
and key, or dead-lettered if `retry_on_timeout` is false. A kill after that repeats no call.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

from attrs import evolve, frozen

from sluice.jobs import outcomes
from sluice.jobs.idempotency import NotRun, run_once
from sluice.jobs.job import Failure
from sluice.jobs.outcomes import Wait
from sluice.letters import Cause
from sluice.ports import Claims, Clock, Message
from sluice.processor.api import requests
from sluice.processor.at_most_once import interrupted
from sluice.processor.batches import packing, progress
from sluice.processor.batches.batch import Batch
from sluice.processor.batches.claims import RecordClaims
from sluice.processor.batches.packing import Candidate
from sluice.processor.batches.state import Claim, Progress, ProgressStore
from sluice.processor.delivery import Delivery
from sluice.processor.dispatch import Dispatcher, Queued
from sluice.processor.failures import TryAgain
from sluice.processor.kept.state import name_of
from sluice.processor.payload import Task, keyed, place_of
from sluice.processor.report import Report
from sluice.processor.revisions import RepeatedKey
from sluice.processor.settings import Settings
from sluice.processor.uploads import accounting, holds
from sluice.processor.uploads.tickets import Source
from sluice.processor.waiting import CONCURRENT_DUPLICATE

TIME_TO_FINISH = 8.0
OUT_OF_TIME = Wait("The rest of the batch needs another invocation")

Later = Wait | TryAgain


@frozen
class Sent:
    progress: Progress
    later: Later | None
    """Why the records that are left, if there are any, cannot be sent now."""


@frozen
class Sender:
    locks: Claims
    store: ProgressStore
    claims: RecordClaims
    dispatcher: Dispatcher
    delivery: Delivery
    send_letter: Callable[[Message, Cause], None]
    report: Report
    clock: Clock
    jitter: Callable[[], float]
    deadline: float

    def send(self, batch: Batch, settings: Settings) -> Sent | Wait:
        return self._locked(batch, lambda sending: sending.send(settings))

    def give_up(self, batch: Batch, cause: Cause) -> Sent | Wait:
        """Dead-letters the records of a bundle that are not finished."""
        return self._locked(batch, lambda sending: sending.give_up(cause))

    def _locked(self, batch: Batch, work: Callable[["_Sending"], Sent]) -> Sent | Wait:
        seconds = self.deadline - self.clock.time()
        # The space keeps the lock apart from every job's key. A result other than None releases it.
        sent = run_once(
            self.locks, f"lock {batch.name}", seconds, lambda: work(_Sending(self, batch))
        )
        return CONCURRENT_DUPLICATE if sent is None or isinstance(sent, NotRun) else sent


class _Sending:
    def __init__(self, sender: Sender, batch: Batch) -> None:
        self._with, self._batch, self._dispatcher = sender, batch, sender.dispatcher
        new = progress.without(progress.start(len(batch.records)), batch.settled)
        self._stored = sender.store.load(batch.name) or new
        self._progress = self._stored
        self._candidates: dict[int, Candidate] = {}

    def send(self, settings: Settings) -> Sent:
        later: Later | None = self._settle(has_markers=not settings.retry_on_timeout)
        while self._progress.parts and not later:
            try:
                later = self._send_first_part(settings)
            finally:
                self._dispatcher.after_attempt()
            later = self._settle(has_markers=not settings.retry_on_timeout) or later
        if later in (holds.IS_PAUSED, holds.IS_CANCELLED) and self._progress.call.is_open:
            # The corrected file would otherwise wait for these records' claims.
            self._with.claims.release(self._batch, self._progress.call)
        return Sent(self._progress, later)

    def give_up(self, cause: Cause) -> Sent:
        while not (later := self._settle(has_markers=True)) and self._progress.parts:
            self._progress = progress.given_up(self._progress, cause)
        return Sent(self._progress, later)

    def _send_first_part(self, settings: Settings) -> Later | None:
        part = self._progress.parts[0]
        if self._progress.call.is_open and not settings.retry_on_timeout:
            return self._end_first_part(outcomes.cause_of(interrupted(), part.history.attempts + 1))
        if (seconds := part.due_at - self._with.clock.time()) > 0:
            return TryAgain(seconds, part.history)
        if stopped := self._dispatcher.admit(self._queued()):
            return self._end_first_part(stopped) if isinstance(stopped, Cause) else stopped
        self._progress = progress.with_history(self._progress, evolve(part.history, postponed=None))
        chosen = self._repeat(settings) if self._progress.call.is_open else self._choose(settings)
        return self._call(chosen, settings) if isinstance(chosen, list) else chosen

    def _choose(self, settings: Settings) -> list[Candidate] | Wait | None:
        """Returns None if it has only rejected or dropped records."""
        in_order, before = self._dispatcher.is_fifo, self._progress.parts[0].records
        causes: dict[int, Cause] = {}
        chosen = packing.next_call(self._mapped(settings, causes), settings, in_order=in_order)
        self._progress, claims = progress.rejected(self._progress, causes), {}
        if settings.idempotency_key or not self._batch.is_bundle:
            claims = self._claim(chosen, settings)
            chosen = [_sent_as(each, claims[each.index]) for each in chosen if each.index in claims]
        if chosen:
            self._progress = progress.chosen(
                self._progress, [each.index for each in chosen], claims
            )
            return chosen
        if self._is_late():
            return OUT_OF_TIME
        is_stuck = self._progress.parts and self._progress.parts[0].records == before
        return CONCURRENT_DUPLICATE if is_stuck else None

    def _repeat(self, settings: Settings) -> list[Candidate] | Wait | None:
        """The open call's records. If new settings do not allow that call, it is given up."""
        call, records = self._progress.call, self._progress.parts[0].records
        mapped = [
            _sent_as(each, call.claims.get(each.index)) for each in self._mapped(settings, {})
        ]
        if self._is_late():
            return OUT_OF_TIME
        if len(packing.next_call(mapped, settings, in_order=True)) < len(records):
            self._progress = progress.with_open_call(self._progress, is_open=False)
            return None
        self._with.claims.renew(self._batch, call)
        return mapped

    def _mapped(self, settings: Settings, causes: dict[int, Cause]) -> Iterator[Candidate]:
        """Maps the first part's records as they are asked for, and adds failures to `causes`."""
        for index in self._progress.parts[0].records:
            if self._is_late():
                return
            try:
                if index not in self._candidates:
                    job = keyed(Task(self._batch.records[index].job), settings.idempotency_key).job
                    self._candidates[index] = Candidate(index, job, requests.item_of(job, settings))
            except Failure as failure:
                causes[index] = outcomes.cause_of(failure, attempts=0)
            else:
                yield self._candidates[index]

    def _claim(self, chosen: list[Candidate], settings: Settings) -> dict[int, Claim]:
        in_order = self._dispatcher.is_fifo
        results = self._with.claims.claim(self._batch, chosen, settings, in_order=in_order)
        causes, dropped = {}, {}
        for each in chosen:
            if (result := results.get(each.index)) == "Interrupted":
                causes[each.index] = outcomes.cause_of(interrupted(), attempts=1)
            elif isinstance(result, str | RepeatedKey):
                dropped[each.index] = accounting.success(result, self._row(each.index))
                self._with.report.finished(str(result), self._batch.message.id, each.job)
        left = progress.without(progress.rejected(self._progress, causes), dropped)
        self._progress = progress.finished(left, dropped)
        return {at: claim for at, claim in results.items() if isinstance(claim, Claim)}

    def _call(self, chosen: list[Candidate], settings: Settings) -> Later | None:
        part, was_open = self._progress.parts[0], self._progress.call.is_open
        try:
            prepared = packing.prepare(chosen, settings, self._batch.name, part.resends)
        except Failure as failure:
            return self._end_first_part(outcomes.cause_of(failure, attempts=0))
        prepared = evolve(prepared, job=evolve(prepared.job, attempt=part.history.attempts + 1))
        marker = _Marker(lambda: self._open_call(settings))
        upload_id = self._batch.ticket.upload_id if self._batch.ticket else ""
        sources = [Source(each.job.key, upload_id, self._row(each.index)) for each in chosen]
        message_id = self._batch.message.id
        result = self._with.delivery.call(prepared, marker, settings, message_id, sources)
        if isinstance(result, dict):
            now, jitter = self._with.clock.time(), self._with.jitter()
            self._progress = progress.answered(self._progress, result, settings, now, jitter)
            accepted = [each for at, each in enumerate(sources) if at not in result]
            if settings.keep_answers and accepted:
                self._progress = progress.with_answer(self._progress, name_of(accepted))
            self._with.report.counts["Delivered"] += len(chosen) - len(result)
            return None
        is_open = marker.is_set or progress.is_still_open(result, was_open=was_open)
        self._progress = progress.with_open_call(self._progress, is_open=is_open)
        if isinstance(result, Wait):
            return self._after_wait(result)
        return self._after_failure(result, settings)

    def _open_call(self, settings: Settings) -> None:
        self._progress = progress.with_open_call(self._progress, is_open=True)
        self._save()
        if not settings.retry_on_timeout:
            self._with.claims.mark(self._batch, self._progress.call)

    def _after_wait(self, wait: Wait) -> Later | None:
        outcome, history = self._dispatcher.after_wait(self._queued(), wait)
        self._progress = progress.with_history(self._progress, history)
        return self._end_first_part(outcome) if isinstance(outcome, Cause) else outcome

    def _after_failure(self, failure: Failure, settings: Settings) -> Later | None:
        dispatcher = self._dispatcher
        self._with.report.failed(self._batch.message.id, failure.reason)
        is_halved = progress.can_be_halved(self._progress, failure.code)
        outcome = dispatcher.after_failure(self._queued(), failure, settings, is_halved=is_halved)
        if isinstance(outcome, Cause):
            return self._end_first_part(outcome)
        retried = progress.to_be_retried(self._progress, outcome, self._with.clock.time())
        breaker, is_fifo = dispatcher.limiter.limits.breaker, dispatcher.is_fifo
        self._progress = progress.after_failed_probe(retried, failure, breaker, is_fifo=is_fifo)
        return outcome

    def _end_first_part(self, cause: Cause) -> Later | None:
        """Where a single job would be dead-lettered, a part is halved if that can help."""
        if progress.can_be_halved(self._progress, cause.code):
            self._progress = progress.halved(self._progress)
        else:
            self._progress = progress.given_up(self._progress, cause)
            self._dispatcher.after_letter(self._batch.name, cause)
        return None

    def _settle(self, *, has_markers: bool) -> Wait | None:
        """Stores the outcome of the latest call, and then acts on it."""
        call = self._progress.call
        if not call.claims and not call.is_open:
            self._progress = progress.settled(self._progress)
        is_stored = self._try_to_save()
        if call.claims and not call.is_open:
            # If the outcome is not stored, an error that kept the message would repeat the call.
            errors = self._with.report.logging_errors("record that a batch's records are done")
            with nullcontext() if is_stored else errors:
                self._with.claims.settle(self._batch, call, has_markers=has_markers)
            self._progress = progress.settled(self._progress)
        try:
            return self._send_letters() if self._batch.is_bundle else None
        finally:
            self._try_to_save()

    def _send_letters(self) -> Wait | None:
        """A gathered message is dead-lettered when it is handled, as only it has its attributes."""
        sent = {}
        try:
            for index, cause in sorted(self._progress.rejected.items()):
                if self._is_late():
                    return OUT_OF_TIME
                self._with.send_letter(self._batch.letter_for(index), cause)
                sent[index] = accounting.failure(cause, self._row(index))
        finally:
            self._progress = progress.finished(self._progress, sent)
        return None

    def _save(self) -> None:
        if self._progress != self._stored:
            self._with.store.save(self._batch.name, self._progress)
            self._stored = self._progress

    def _try_to_save(self) -> bool:
        with self._with.report.logging_errors("record a batch's progress"):
            self._save()
        return self._progress == self._stored

    def _queued(self) -> Queued:
        history, records = self._progress.parts[0].history, len(progress.waiting(self._progress))
        place = place_of([self._batch.records[at].job for at in self._progress.parts[0].records])
        return Queued(self._batch.name, history, self._batch.message.receives, records, place)

    def _row(self, index: int) -> int:
        return self._batch.records[index].row

    def _is_late(self) -> bool:
        return self._with.clock.time() > self._with.deadline - TIME_TO_FINISH


class _Marker:
    def __init__(self, on_first_write: Callable[[], None]) -> None:
        self._on_first_write, self.is_set = on_first_write, False

    def set(self) -> None:
        if not self.is_set:
            self._on_first_write()
            self.is_set = True

    def clear(self) -> None:
        self.is_set = False


def _sent_as(candidate: Candidate, claim: Claim | None) -> Candidate:
    return evolve(candidate, job=evolve(candidate.job, key=claim.sent_as)) if claim else candidate
