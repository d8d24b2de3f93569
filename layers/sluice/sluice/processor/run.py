"""One invocation of the processor: a batch of messages from the job queue.

Each message takes these steps, in the order of the methods of `Batch`:

1. `_process` reads the jobs in the message, and checks whether they may start.
2. `_attempt` claims each job's key, calls `deliver`, and records the job as done. Each request
   that `deliver` makes waits for the rate limiter, and `api/answers.py` judges its answer.
3. If the attempt did not succeed, `_after_wait` or `_after_failure` decides what comes next.
4. `handle` acts on the outcome. The message is deleted, dead-lettered, or left in the queue.

- 200: `_attempt` returns `Done`, and the message is deleted.
- 404: it returns a `Failure`, and the job is dead-lettered. Until the URL has worked once, a 404
  also counts towards the circuit breaker, so that a wrong URL does not dead-letter a backlog.
- 429: every job is paused. If this job is still throttled after the pause, `_attempt` returns a
  `Wait`, and the message stays in the queue without spending an attempt.
- 503: it returns a `Failure`, and the message stays in the queue for a retry. Five such calls in a
  row open the circuit breaker, and `_admit` then makes all jobs wait, except for one probe.
  `failures.py` has the whole rule, including its exception for a nearly empty queue.

Lambda deletes every message that `run` does not return. So a message is left out only after its
job is done, or its dead letter has been sent.
"""

import logging
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from attrs import evolve, frozen

from sluice.jobs import outcomes
from sluice.jobs.batch import visibility_timeouts, work_through
from sluice.jobs.job import Failure
from sluice.jobs.outcomes import RECHECK_IN, Wait
from sluice.letters import Cause, first_id
from sluice.masking import masked_body, masked_lines
from sluice.ports import Message, SluiceError, is_fifo
from sluice.processor import failures, waiting
from sluice.processor.alerts import Alerts
from sluice.processor.attempt import Attempts, Received, is_split
from sluice.processor.delivery import Delivery
from sluice.processor.failures import FailedAttempt, TryAgain
from sluice.processor.files.splitter import Splitter
from sluice.processor.limits.limiter import Limiter
from sluice.processor.payload import Task, keyed, tasks_in
from sluice.processor.ports import Ports
from sluice.processor.settings import Settings
from sluice.processor.start import Deliver
from sluice.processor.state import History, JobState, SharedLimits
from sluice.settings import BadSetting, load, load_or_notify

LOGGED_CHARACTERS = 1500
METRICS = ("Delivered", "DeadLettered", "ChangedNotSent", "Faults")

log = logging.getLogger(__name__)


@frozen
class Done:
    """Nothing is left to do for the message."""


Outcome = Done | Wait | TryAgain | Cause
"""A `Cause` means that the message becomes a dead letter with that cause."""


def run(ports: Ports, deliver: Deliver, messages: Sequence[Message], deadline: float) -> list[str]:
    """Returns the ids of the messages that must stay in the queue."""
    batch = Batch(ports, deliver, len(messages), deadline)
    due = work_through(messages, batch.handle, is_fifo=is_fifo(ports.queue))
    with batch.logging_errors("set the visibility timeouts"):
        ports.queue.set_visibility(visibility_timeouts(messages, due, ports.clock.time()))
    with batch.logging_errors("release the concurrency slot and report on the API"):
        batch.limiter.release_slot()
        batch.alerts.report_on_api(batch.limiter)
    with batch.logging_errors("send warnings"):
        batch.alerts.send_warnings(messages)
    log.info("Finished a batch", extra={"counts": batch.counts})
    for name in METRICS:
        if batch.counts[name]:
            ports.measure(name, "Count", batch.counts[name])
    return list(due)


class Batch:
    def __init__(self, ports: Ports, deliver: Deliver, size: int, deadline: float) -> None:
        self._ports, self._clock, self._size, self._finished = ports, ports.clock, size, 0
        self._state = JobState(ports.store, ports.clock)
        self._has_checked_settings = False
        shared = SharedLimits(ports.store, ports.clock, ports.jitter)
        self.limiter = Limiter(
            shared, ports.clock, ports.jitter, self._settings, ports.concurrency, deadline
        )
        self.alerts = Alerts(
            ports.incidents, ports.clock, ports.parameters.prefix, is_fifo=is_fifo(ports.queue)
        )
        self._attempts = Attempts(
            ports.claims,
            ports.objects,
            ports.clock,
            self._state,
            Delivery(deliver, ports.http, ports.clock, self.limiter, self._state, ports.tokens),
            Splitter(ports.queue, ports.dead_letters, self._state, ports.clock, deadline),
            deadline,
        )
        self.counts = Counter[str]()

    def handle(self, message: Message) -> float | None:
        """Returns when the message should come back, or None if it may be deleted."""
        ports = self._ports
        try:
            outcome = self._process(message)
            if isinstance(outcome, Cause):
                self._dead_letter(message, outcome)
            elif isinstance(outcome, TryAgain):
                self._state.save(message.id, outcome.history)
                self.counts["Retried"] += 1
                return self._clock.time() + outcome.seconds
        except Exception as error:  # Whatever went wrong, the rest of the batch goes on.
            _log(logging.ERROR, "Could not handle a job", message, traceback.format_exc())
            outcome = outcomes.wait_after(error)
        if isinstance(outcome, Wait):
            is_fault = isinstance(outcome, outcomes.Fault)
            self.counts["Faults" if is_fault else f"Waiting: {outcome.reason}"] += 1
            return self._clock.time() + outcomes.deferral(outcome, message.receives, ports.jitter())
        self._finished += 1
        return None

    def _process(self, message: Message) -> Outcome:
        if expired := outcomes.expiry(message, self._clock.time()):
            return self._with_last_throttle(expired, message)
        try:
            if not (tasks := tasks_in(message, self._ports.inbox)):
                event = masked_body(message.body, LOGGED_CHARACTERS)
                log.info("Not an upload within the inbox", extra={"event": event})
                return Done()
            if isinstance(settings := self._settings(), Wait):
                return settings
            tasks = [keyed(task, settings.idempotency_key) for task in tasks]
        except Failure as unreadable:
            return outcomes.cause_of(unreadable, attempts=0)

        history = self._state.load(History, message.id) if message.receives > 1 else History()
        if not is_split(tasks[0], settings) and (stopped := self._admit(message, history)):
            return stopped
        if history.postponed:  # If the job succeeds now, a repeat of its message makes no letter.
            self._state.save(message.id, history := evolve(history, postponed=None))
        received = Received(message, history, settings)
        try:
            match result := self._attempt(tasks, received):
                case Wait():
                    return self._after_wait(result, received)
                case Failure():
                    return self._after_failure(result, received)
                case Done():
                    return result
        finally:
            with self.logging_errors("end a probe"):
                self.limiter.finish_job()

    def _admit(self, message: Message, history: History) -> Wait | Cause | None:
        job, limits = first_id(message), self.limiter.limits
        if limits.job_to_skip == job:
            return failures.skipped_by_hand(limits, history)
        return (
            failures.postponed_letter(limits.breaker, history)
            or waiting.throttle_wait(history, limits.pause, self._clock.time())
            or self.limiter.admit(job, history)
        )

    def _attempt(self, tasks: list[Task], received: Received) -> Done | Wait | Failure:
        """A message usually holds one job, but one S3 event can name several uploads."""
        message, failed = received.message, []
        for task in tasks:
            result = self._attempts.make(task, received)
            if isinstance(result, Wait):
                return result
            if isinstance(result, Failure):
                _log(logging.WARNING, "A job failed", message, result.reason)
                failed.append(result)
                continue
            self.counts[result] += 1
            if result == "ChangedNotSent":
                _log(logging.WARNING, "A changed record was not sent", message, task.job.key)
                self.alerts.note_changed_record(task.job.key)
        return max(failed, key=lambda each: each.is_transient) if failed else Done()

    def _after_wait(self, wait: Wait, received: Received) -> Wait | Cause:
        now = self._clock.time()
        if (history := waiting.after_wait(received.history, wait, now)) == received.history:
            return wait
        if too_long := waiting.too_long(history):
            return too_long
        self._state.save(received.message.id, history)
        return waiting.throttle_wait(history, self.limiter.limits.pause, now) or wait

    def _after_failure(self, failure: Failure, received: Received) -> TryAgain | Cause:
        limiter, settings, jitter = self.limiter, received.settings, self._ports.jitter()
        fifo = is_fifo(self._ports.queue)
        is_endpoint = failures.is_endpoint_failure(failure, limiter.limits, settings, is_fifo=fifo)
        attempt = FailedAttempt(
            first_id(received.message),
            failure,
            received.history,
            received.message.receives,
            made_a_call=limiter.called_at is not None,
            is_probe=limiter.is_probe,
            is_fifo=fifo,
            queued_jobs=self._queued_jobs() if is_endpoint and not fifo else 1,
        )
        outcome = limiter.record_failure(
            lambda limits, now: failures.after_failure(limits, attempt, settings, now, jitter)
        )
        self.alerts.note_failure(failure, limiter.limits)
        return outcome

    def _dead_letter(self, message: Message, cause: Cause) -> None:
        queue, job = self._ports.queue, first_id(message)
        self._ports.dead_letters.send(message, queue, cause, self._clock.time())
        _log(logging.WARNING, "Dead-lettered a job", message, cause.detail)
        self.counts["DeadLettered"] += 1
        if is_fifo(queue):
            with self.logging_errors("record that a job has left its group"):
                self.limiter.change(lambda old, now: failures.after_letter(old, job, cause, now))

    def _queued_jobs(self) -> int:
        # Lambda deletes the batch's finished messages only after this invocation.
        return max(self._ports.queue.depth().total, self._size) - self._finished

    def _with_last_throttle(self, expired: Failure, message: Message) -> Cause:
        with suppress(SluiceError):  # The job must be dead-lettered even if the table is down.
            if answer := self._state.load(History, message.id).throttled_with:
                expired.reason += f" It was throttled with {answer}"
        return outcomes.cause_of(expired, attempts=0)

    def _settings(self) -> Settings | Wait:
        """The settings are read only when there is a job, so an unused processor needs none."""
        ports, is_first = self._ports, not self._has_checked_settings
        self._has_checked_settings = True
        try:
            if is_first:
                settings = load_or_notify(Settings, ports.parameters, ports.incidents)
            else:
                settings = load(Settings, ports.parameters)
        except BadSetting:
            return Wait("A setting is bad or missing", RECHECK_IN)
        return Wait("Paused", RECHECK_IN) if settings.paused else settings

    @contextmanager
    def logging_errors(self, purpose: str) -> Iterator[None]:
        """Logs an error instead of raising it, which would bring back the finished jobs too."""
        try:
            yield
        except SluiceError as error:
            self.counts["Faults"] += 1
            log.error(f"Could not {purpose}", extra={"cause": str(error)})


def _log(level: int, event: str, message: Message, cause: str) -> None:
    log.log(level, event, extra={"message_id": message.id, "cause": masked_lines(cause)})
