"""What becomes of each message: done, tried again, set aside, or left to wait.

Attempts are counted in the table, because waiting spends receives too.
"""

import logging
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from attrs import evolve

from sluice.jobs import outcomes
from sluice.jobs.job import Failure
from sluice.jobs.outcomes import LOOK_AGAIN_IN, Fault, OutOfTime, Throttled, Tries, Wait
from sluice.masking import masked_body, masked_lines
from sluice.ports import Message, SluiceError
from sluice.processor import memory
from sluice.processor.attempt import Attempt
from sluice.processor.gate import Gate
from sluice.processor.payload import Task, keyed, tasks_in
from sluice.processor.ports import Deliver, Ports
from sluice.processor.settings import Settings
from sluice.settings import BadSetting, load, load_or_notify

LOGGED_CHARACTERS = 1500

log = logging.getLogger(__name__)


class Batch:
    def __init__(self, ports: Ports, deliver: Deliver, deadline: float) -> None:
        self._ports, self._deliver, self._deadline = ports, deliver, deadline
        self.gate = Gate(ports, self._settings, deadline)
        self.counts = Counter[str]()
        self.changed_key = ""
        """Of a record that was not sent, although its content had changed."""
        self._has_checked = False

    def handle(self, message: Message) -> float | None:
        """Returns when the message should come back, or None if it may be deleted."""
        ports = self._ports
        try:
            seconds = self._work(message)
        except (Exception, Wait) as error:  # Whatever it is, the rest of the batch goes on.
            wait = error if isinstance(error, Wait) else Fault(error)
            is_fault = isinstance(wait, Fault)
            self.counts["Faults" if is_fault else f"Waiting: {wait.reason}"] += 1
            if is_fault:
                _log(logging.ERROR, "Holding back", message, traceback.format_exc())
            seconds = outcomes.deferral(wait, message.receives, ports.luck())
        return None if seconds is None else ports.clock.time() + seconds

    @contextmanager
    def if_possible(self, purpose: str) -> Iterator[None]:
        """An error from the function would bring back the jobs that are done, too."""
        try:
            yield
        except (SluiceError, Wait) as error:
            self.counts["Faults"] += 1
            log.error(f"Could not {purpose}", extra={"cause": str(error)})

    def _work(self, message: Message) -> float | None:
        ports = self._ports
        if expired := outcomes.expiry(message, ports.clock.time()):
            with suppress(SluiceError):  # It must be set aside even if the table is down.
                if answer := memory.recall(ports, _name(message), Tries).throttled_with:
                    expired.reason += f" It was throttled with {answer}"
            return self._give_up(message, expired, 0)
        try:
            if not (tasks := tasks_in(message, ports.inbox)):
                event = masked_body(message.body, LOGGED_CHARACTERS)
                log.info("Not an upload within the inbox", extra={"event": event})
                return None
            settings = self._settings()
            tasks = [keyed(task, settings.idempotency_key) for task in tasks]
        except Failure as unreadable:
            return self._give_up(message, unreadable, 0)

        tries = memory.recall(ports, _name(message), Tries) if message.receives > 1 else Tries()
        self.gate.keep_waiting(tries)
        try:
            return self._try(message, tasks, tries, settings)
        except Throttled as throttled:
            tries = outcomes.after_throttle(tries, throttled, ports.clock.time())
            memory.keep(ports, _name(message), tries)
            self.gate.keep_waiting(tries)
            raise
        except OutOfTime as late:
            if late.was_under_way:
                if tries.restarts + 1 >= outcomes.MAX_RESTARTS:
                    return self._give_up(message, outcomes.too_long(), tries.attempts)
                memory.keep(ports, _name(message), evolve(tries, restarts=tries.restarts + 1))
            raise

    def _try(
        self, message: Message, tasks: list[Task], tries: Tries, settings: Settings
    ) -> float | None:
        ports, failures, is_excused = self._ports, [], False
        attempt = Attempt(ports, self.gate, settings, self._deliver, message, tries, self._deadline)
        for task in tasks:
            try:
                self.counts[result := attempt.make(task)] += 1
                if result == "ChangedNotSent":
                    self.changed_key = task.job.key
                    _log(logging.WARNING, "A changed record was not sent", message, task.job.key)
            except Failure as error:
                _log(logging.WARNING, "A job failed", message, error.reason)
                failures.append(error)
                is_excused = self.gate.note_failure(task.job.key, error, tries.first_failed_at)
        if not failures:
            return None

        failure = max(failures, key=lambda each: each.is_transient)
        attempts = tries.attempts + (not is_excused)
        seconds = outcomes.retry_in(
            failure, attempts, settings.max_attempts, settings.retry_delay, ports.luck()
        )
        if is_excused:
            wait = Wait("The API is down", LOOK_AGAIN_IN)
            seconds = max(outcomes.deferral(wait, message.receives, ports.luck()), failure.after)
        elif seconds is None:
            return self._give_up(message, failure, attempts)
        first_failed_at = tries.first_failed_at or ports.clock.time()
        memory.keep(
            ports, _name(message), evolve(tries, attempts=attempts, first_failed_at=first_failed_at)
        )
        self.counts["Excused" if is_excused else "Retried"] += 1
        return seconds

    def _give_up(self, message: Message, failure: Failure, attempts: int) -> float | None:
        ports, cause = self._ports, outcomes.cause_of(failure, attempts)
        ports.dead_letters.send(message, ports.queue, cause, ports.clock.time())
        _log(logging.WARNING, "Set a job aside", message, cause.detail)
        self.counts["DeadLettered"] += 1
        return None

    def _settings(self) -> Settings:
        """Not read until there is a job: a stack that has none needs no settings."""
        ports, is_first, self._has_checked = self._ports, not self._has_checked, True
        try:
            if is_first:
                load_or_notify(Settings, ports.parameters, ports.incidents)
            settings = load(Settings, ports.parameters)
        except BadSetting:
            raise Wait("A setting is bad or missing", LOOK_AGAIN_IN) from None
        if settings.paused:
            raise Wait("Paused", LOOK_AGAIN_IN)
        return settings


def _log(level: int, event: str, message: Message, cause: str) -> None:
    log.log(level, event, extra={"message_id": message.id, "cause": masked_lines(cause)})


def _name(message: Message) -> str:
    return f"tries#{message.id}"
