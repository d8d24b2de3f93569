"""One round of the inspector: collect, sample, notify, and retry.

Each step saves its work as it goes, so a round may be killed or run out of time at any point. The
next round carries on from there.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from attrs import Factory, define

from sluice.inspector.auto_retry import AutoRetry
from sluice.inspector.collect import Collector
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.notify import Reporter
from sluice.inspector.ports import Ports
from sluice.inspector.retry import Sender, take_lease
from sluice.inspector.sample import Sampler
from sluice.inspector.sample_policy import Sample
from sluice.inspector.settings import Settings
from sluice.inspector.state import DIGEST_BUDGET_KEY, ROUND_LEASE, DigestBudget, Group
from sluice.lease import Lease
from sluice.ports import CallFailed, Clock
from sluice.records import Record
from sluice.settings import load_or_notify

# Each step must stop once this share of the invocation's time has passed.
COLLECT_BY, SAMPLE_BY, RETRY_BY = 0.5, 0.7, 0.85
MAX_RETRY_SECONDS = 45.0

T = TypeVar("T")
log = logging.getLogger(__name__)


@define
class Report:
    """The handler's reply. The names of its fields are public."""

    status: Literal["busy", "done"]
    groups_told: int = 0
    """How many groups this round's digest covered."""
    unreadable: dict[str, str] = Factory(dict)
    """The error for each queue that could not be collected or sampled, by ARN."""
    undeliverable: list[str] = Factory(list)
    """A description of each group whose letters could not be retried."""


def run(ports: Ports, deadline: float) -> Report:
    settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    if not (lease := Lease.take(ports.index, ROUND_LEASE, ports.clock)):
        return Report("busy")
    clock, scope, index = ports.clock, ports.scope, LetterIndex(ports.index, ports.clock)
    began = clock.time()
    collect_by, sample_by, retry_by = (
        began + (deadline - began) * share for share in (COLLECT_BY, SAMPLE_BY, RETRY_BY)
    )
    queues = _QueueVisits(lease, clock)
    report = Report("done", unreadable=queues.errors)

    with lease:
        # 1. Move the letters of the collected queues into the archive and the index.
        collector = Collector(ports.targets, ports.archive, index, clock, lease, settings, scope)
        queues.collect(scope.collected, collector, collect_by)

        # 2. Look into the sampled queues, and leave their letters there.
        budget = Record(ports.index, DIGEST_BUDGET_KEY, DigestBudget).get()
        sampler = Sampler(ports.targets, ports.index, clock, settings, budget)
        samples = queues.sample(scope.sampled, sampler, sample_by)

        # 3. Send one digest about all the groups that are due for a notice.
        groups = index.all_groups()
        reporter = Reporter(ports.incidents, ports.index, index, ports.archive, settings, scope)
        try:
            report.groups_told = reporter.send_digest(groups, samples, budget, clock.time())
            reporter.report_unreadable(report.unreadable)
        finally:
            # 4. Retry the letters that are due, even if the notices could not be sent.
            until = min(retry_by, clock.time() + MAX_RETRY_SECONDS)
            problems = _retry(ports, index, settings, groups, until)
        if problems != "busy":
            reporter.report_undeliverable(problems)
            report.undeliverable = problems
    return report


def _retry(
    ports: Ports, index: LetterIndex, settings: Settings, groups: list[Group], until: float
) -> list[str] | Literal["busy"]:
    """Returns what went wrong, or "busy" if a `sluice dlq` command holds the retry lease."""
    retries = AutoRetry(index, ports.clock, groups, settings, ports.scope)
    if retries.has_candidates:
        if not (lease := take_lease(ports.index, ports.clock)):
            return "busy"
        with lease:
            rate = settings.retry_rate
            sender = Sender(index, ports.archive, ports.targets, ports.clock, lease, rate)
            retries.send_due(sender, until)
    return retries.problems


@define
class _QueueVisits:
    """Goes through the queues. If a call fails for one queue, the others are still visited."""

    _lease: Lease
    _clock: Clock
    errors: dict[str, str] = Factory(dict)

    def collect(self, arns: Iterable[str], collector: Collector, until: float) -> None:
        """The queues take turns, one batch each, so that a flood in one starves no other."""
        waiting = deque(arn for arn in arns if self._visit(collector.has_letters, arn))
        while waiting and self._clock.time() < until:
            if self._visit(lambda arn: collector.collect_batch(arn, until), waiting[0]):
                waiting.rotate(-1)
            else:
                waiting.popleft()

    def sample(self, arns: Iterable[str], sampler: Sampler, until: float) -> list[Sample]:
        taken = (self._visit(sampler.take, arn) for arn in arns if self._clock.time() < until)
        return [sample for sample in taken if sample]

    def _visit(self, step: Callable[[str], T], arn: str) -> T | None:
        self._lease.renew()
        try:
            return step(arn)
        except CallFailed as error:
            log.error("Skipping a queue in this round", extra={"queue": arn, "cause": str(error)})
            self.errors[arn] = str(error)
            return None
