"""One round of the inspector: collect, sample, notify, and retry.

Each step saves its work as it goes, so a round may be killed or run out of time at any point. The
next round carries on from there.
"""

from typing import Literal

from attrs import Factory, define

from sluice.inspector import queue_patterns
from sluice.inspector.auto_retry import AutoRetry
from sluice.inspector.collect import Collector
from sluice.inspector.evidence import Evidence
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.notify import Reporter, load_budgets
from sluice.inspector.ports import Ports
from sluice.inspector.retry import Sender, take_lease
from sluice.inspector.sample import Sampler
from sluice.inspector.settings import Settings
from sluice.inspector.state import QUEUE_LIST_KEY, ROUND_LEASE, Group, QueueList
from sluice.inspector.visits import Visits
from sluice.lease import Lease
from sluice.records import Record
from sluice.settings import load_or_notify

# Each step must stop once this share of the invocation's time has passed.
CHECK_BY, COLLECT_BY, SAMPLE_BY, RETRY_BY = 0.25, 0.5, 0.7, 0.85
MAX_RETRY_SECONDS = 45.0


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
    left_alone: dict[str, str] = Factory(dict)
    """The reason for each queue that a pattern matches and that was not read, by ARN."""


def run(ports: Ports, deadline: float) -> Report:
    settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    if not (lease := Lease.take(ports.index, ROUND_LEASE, ports.clock)):
        return Report("busy")
    clock, scope, index = ports.clock, ports.scope, LetterIndex(ports.index, ports.clock)
    began = clock.time()
    check_by, collect_by, sample_by, retry_by = (
        began + (deadline - began) * share for share in (CHECK_BY, COLLECT_BY, SAMPLE_BY, RETRY_BY)
    )
    visits = Visits(ports.targets, lease, clock, ports.parallel)
    report = Report("done", unreadable=visits.errors, left_alone=visits.left_alone)

    with lease:
        # 1. Find the queues, and leave out any that a pattern matches and that may not be read.
        queues = queue_patterns.expand(scope, ports.account)
        visits.errors |= queues.errors
        depths = visits.depths(queues)
        known = Record(ports.index, QUEUE_LIST_KEY, QueueList)
        before, version = known.load()
        checks = visits.check_matches(queues, depths, ports.account, before.checks, check_by)
        sampled = visits.readable(queues.sampled, depths)
        totals = {arn: each.total for arn, each in sampled.items() if each.total}
        if (found := QueueList(totals, checks, visits.work_queues)) != before:
            known.swap(found, version)

        # 2. Move the letters of the collected queues into the archive and the index.
        collector = Collector(
            ports.targets, ports.archive, index, clock, lease, settings, scope, ports.parallel
        )
        visits.collect(visits.readable(queues.collected, depths), collector, collect_by)

        # 3. Look into the sampled queues, and leave their letters there.
        budgets = load_budgets(ports.index, settings)
        sampler = Sampler(ports.targets, ports.index, clock, settings, budgets)
        samples = visits.sample(sampled, sampler, sample_by)

        # 4. Send each channel one digest about all its groups that are due for a notice.
        groups = index.all_groups()
        evidence = Evidence(index, ports.archive, ports.logs, clock, lease, scope)
        reporter = Reporter(ports.incidents, index, evidence, settings, scope, ports.parallel)
        try:
            report.groups_told = reporter.send_digests(groups, samples, budgets, clock.time())
            reporter.report_unreadable(report.unreadable)
            reporter.report_unproven(checks)
        finally:
            # 5. Retry the letters that are due, even if the notices could not be sent.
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
