"""What happens around one call, whether it is for a single job or for a batch.

`admit` says whether the call may start. If it does not succeed, `after_wait` or `after_failure`
says what comes next. The caller stores the history that they return.
"""

from collections.abc import Callable

from attrs import frozen

from sluice.jobs.job import Failure
from sluice.jobs.outcomes import Wait
from sluice.letters import Cause
from sluice.ports import Clock
from sluice.processor import failures, waiting
from sluice.processor.alerts import Alerts
from sluice.processor.failures import FailedAttempt, TryAgain
from sluice.processor.limits.limiter import Limiter
from sluice.processor.report import Report
from sluice.processor.settings import Settings
from sluice.processor.state import History


@frozen
class Queued:
    """A job or a batch that is waiting to be sent."""

    name: str
    history: History
    receives: int
    records: int = 1
    place: str = ""
    """Its file and rows, for a notice."""


@frozen
class Dispatcher:
    limiter: Limiter
    _alerts: Alerts
    _report: Report
    _clock: Clock
    _jitter: Callable[[], float]
    _queued_messages: Callable[[], int]
    is_fifo: bool

    def admit(self, job: Queued) -> Wait | Cause | None:
        self._alerts.note_place(job.name, job.place)
        limits = self.limiter.limits
        if limits.job_to_skip == job.name:
            return failures.skipped_by_hand(limits, job.history)
        return (
            failures.postponed_letter(limits.breaker, job.history)
            or waiting.throttle_wait(job.history, limits.pause, self._clock.time())
            or self.limiter.admit(job.name, job.history)
        )

    def after_wait(self, job: Queued, wait: Wait) -> tuple[Wait | Cause, History]:
        now = self._clock.time()
        if (history := waiting.after_wait(job.history, wait, now)) == job.history:
            return wait, history
        throttle_wait = waiting.throttle_wait(history, self.limiter.limits.pause, now)
        return waiting.too_long(history) or throttle_wait or wait, history

    def after_failure(
        self, job: Queued, failure: Failure, settings: Settings, *, is_halved: bool = False
    ) -> TryAgain | Cause:
        limiter, fifo, jitter = self.limiter, self.is_fifo, self._jitter()
        is_endpoint = failures.is_endpoint_failure(failure, limiter.limits, settings, is_fifo=fifo)
        messages = self._queued_messages() if is_endpoint and not fifo else 1
        attempt = FailedAttempt(
            job.name,
            failure,
            job.history,
            job.receives,
            made_a_call=limiter.called_at is not None,
            is_probe=limiter.is_probe,
            is_fifo=fifo,
            queued_jobs=max(messages, job.records),
            is_halved=is_halved,
        )
        outcome = limiter.record_failure(
            lambda limits, now: failures.after_failure(limits, attempt, settings, now, jitter)
        )
        self._alerts.note_failure(job.name, failure, limiter.limits)
        return outcome

    def after_attempt(self) -> None:
        with self._report.logging_errors("end a probe"):
            self.limiter.finish_job()

    def after_letter(self, name: str, cause: Cause) -> None:
        if self.is_fifo:
            with self._report.logging_errors("record that a job has left its group"):
                self.limiter.change(lambda old, now: failures.after_letter(old, name, cause, now))
