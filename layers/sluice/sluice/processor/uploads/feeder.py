"""Stores what an invocation has learned about uploads, and queues further rows in the same write.

    write "these rows are done, and those are queued" -> send those rows -> delete the messages

The write comes first, so that two instances never queue the same rows. It names one of the messages
that are about to be deleted. If that message comes back, the rows are queued again.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice

from attrs import evolve, frozen

from sluice.incidents import Incidents
from sluice.ports import Clock, Message, Queue
from sluice.processor.limits.turns import Limits
from sluice.processor.settings import Settings
from sluice.processor.uploads import accounting, messages, notices, tickets, window
from sluice.processor.uploads.copies import Copies
from sluice.processor.uploads.news import News
from sluice.processor.uploads.state import (
    DELIVERED,
    MAX_RESULTS_IN_A_WRITE,
    Change,
    Handoff,
    Reports,
    Result,
    UploadReport,
)

MESSAGES_IN_A_SEND = 50  # Each may have 1 MiB.


@frozen
class Trigger:
    """The invocation's messages, and the one that its handoffs name."""

    receives: Mapping[str, int]
    finished: int
    """These messages are still in the queue, until the invocation ends."""
    message: Message
    will_be_deleted: bool


@frozen
class Feeder:
    reports: Reports
    copies: Copies
    _queue: Queue
    _incidents: Incidents
    _clock: Clock
    _jitter: Callable[[], float]
    _limits: Callable[[], Limits]
    _concurrency: int

    def sync(
        self, news: Mapping[str, News], trigger: Trigger, settings: Settings | None
    ) -> list[UploadReport]:
        """Returns the reports that it has written."""
        written = self._round(news, trigger, settings)
        # Another instance may have counted on these messages, as this one counted on its own.
        if any(not window.in_queue(each) for each in written if each.copy):
            written += self._round({}, trigger, settings)
        return list({report.name: report for report in written}.values())

    def notify(self, report: UploadReport) -> None:
        def notified(old: UploadReport) -> Change:
            new = evolve(old, needs_notice=False) if old.state == report.state else old
            return accounting.closed_if_done(new), {}

        if not report.needs_notice:
            return
        notice = notices.about(report, self._incidents.admins.stack)
        # If another instance holds the right to publish, that instance also clears the flag.
        if self._incidents.report(f"upload/{report.id}", notice):
            self._write(report, notified)

    def wake_up(self) -> None:
        tickets.wake_up(self._queue)

    def _round(
        self, news: Mapping[str, News], trigger: Trigger, settings: Settings | None
    ) -> list[UploadReport]:
        now = self._clock.time()
        stored = {report.name: report for report in self._open_uploads()}
        expected = {
            name: _checked(news[name].forecast(old, now) if name in news else old, trigger, now)
            for name, old in stored.items()
        }
        fed = window.may_be_fed(list(expected.values()))
        size = window.size(fed, settings, self._limits(), self._concurrency, now) if settings else 0
        if window.leaves_one_out(fed, shares := window.shares(fed, size)):
            # If the queue was purged, the messages that fill the window may not exist.
            shares = window.shares(fed, size, self._queue.depth().total - trigger.finished)
        changed = [
            News(old)
            for name, old in stored.items()
            if name not in news and (name in shares or old != expected[name] or old.needs_notice)
        ]
        # The news goes first, as it may end the upload that holds the next one.
        return [
            self._update(each, shares.get(each.known.name, 0), trigger, settings)
            for each in (*news.values(), *changed)
        ]

    def _open_uploads(self) -> list[UploadReport]:
        """Paused uploads do not count towards the limit, or they could keep all others waiting."""
        found, sending = [], 0
        for report in self.reports.active():
            found.append(report)
            if (sending := sending + (report.state == "sending")) == window.MAX_SHARING:
                break
        return found

    def _update(
        self, news: News, share: int, trigger: Trigger, settings: Settings | None
    ) -> UploadReport:
        now, message = self._clock.time(), trigger.message
        tried: set[Handoff | None] = set()

        def record(old: UploadReport, results: Mapping[int, Result]) -> Change:
            earlier = self.reports.results_of(old, results)
            new, changed = accounting.with_results(old, results, earlier, now)
            return window.with_tried(new, results, now), changed

        def record_and_fill(old: UploadReport) -> Change:
            new, changed = record(*news.applied_to(old, last, now))
            new = accounting.paused_if_failing(new, settings.max_failed if settings else None)
            new, handoff = window.filled(
                _checked(new, trigger, now), share, message.id, message.receives, now
            )
            tried.add(handoff)
            return new, changed

        *first, last = _in_writes(news)
        for results in first:
            self._write(news.known, partial(record, results=results))
        report = self._write(news.known, record_and_fill)
        # A write whose reply was lost can look like a conflict, so an earlier try may be stored.
        for handoff in report.feed.handoffs:
            if handoff in tried:
                self._send(report, handoff, trigger)
        return report

    def _send(self, report: UploadReport, handoff: Handoff, trigger: Trigger) -> None:
        rows = self.copies.rows(report, range(handoff.start, handoff.stop))
        found = messages.for_rows(report, rows)
        while some := list(islice(found, MESSAGES_IN_A_SEND)):
            self._queue.send_many(some)
        if not trigger.will_be_deleted:  # It comes back anyway, which would look like a kill.
            self._write(report, lambda old: (window.confirmed(old, handoff), {}))

    def _write(self, known: UploadReport, change: Callable[[UploadReport], Change]) -> UploadReport:
        def back_off(conflicts: int) -> None:
            self._clock.sleep(self._jitter() * 0.02 * conflicts)

        return self.reports.update(known, change, back_off)


def _checked(report: UploadReport, trigger: Trigger, now: float) -> UploadReport:
    handoffs = report.feed.handoffs
    if any(trigger.receives.get(each.message_id, 0) > each.receives for each in handoffs):
        report = accounting.requeued(report)
    return accounting.closed_if_done(accounting.ended_if_due(report, now))


def _in_writes(news: News) -> Sequence[dict[int, Result]]:
    """A row that was delivered at its first try needs no item, so any number of them fit in one."""
    settled, most = news.known.settled, MAX_RESULTS_IN_A_WRITE
    stored = [at for at, result in news.results.items() if result != DELIVERED or at in settled]
    early = [set(stored[at : at + most]) for at in range(most, len(stored), most)]
    last = news.results.keys() - set(stored[most:])
    return [{at: news.results[at] for at in sorted(indexes)} for indexes in (*early, last)]
