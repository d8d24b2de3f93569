"""What one invocation logs and counts."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sluice.jobs.job import Job
from sluice.letters import Cause
from sluice.masking import masked_lines
from sluice.ports import Measure, SluiceError
from sluice.processor.alerts import Alerts
from sluice.processor.payload import place_of

METRICS = ("Delivered", "DeadLettered", "ChangedNotSent", "Faults")

log = logging.getLogger(__name__)


class Report:
    def __init__(self, alerts: Alerts) -> None:
        self._alerts = alerts
        self.counts = Counter[str]()

    def finished(self, result: str, message_id: str, job: Job) -> None:
        self.counts[result] += 1
        if result == "ChangedNotSent":
            _log(logging.WARNING, "A changed record was not sent", message_id, job.key)
            self._alerts.note_changed_record(job.key, place_of([job]))

    def failed(self, message_id: str, reason: str) -> None:
        _log(logging.WARNING, "A job failed", message_id, reason)

    def dead_lettered(self, message_id: str, cause: Cause) -> None:
        self.counts["DeadLettered"] += 1
        _log(logging.WARNING, "Dead-lettered a job", message_id, cause.detail)

    def crashed(self, message_id: str, trace: str) -> None:
        _log(logging.ERROR, "Could not handle a job", message_id, trace)

    @contextmanager
    def logging_errors(self, purpose: str) -> Iterator[None]:
        """Logs an error instead of raising it, which would bring back the finished jobs too."""
        try:
            yield
        except SluiceError as error:
            self.fault(purpose, error)

    def fault(self, purpose: str, error: SluiceError) -> None:
        self.counts["Faults"] += 1
        log.error(f"Could not {purpose}", extra={"cause": str(error)})

    def publish(self, measure: Measure) -> None:
        log.info("Finished a batch", extra={"counts": self.counts})
        for name in METRICS:
            if self.counts[name]:
                measure(name, "Count", self.counts[name])


def _log(level: int, event: str, message_id: str, cause: str) -> None:
    log.log(level, event, extra={"message_id": message_id, "cause": masked_lines(cause)})
