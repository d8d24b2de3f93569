"""One round of the inspector: collect, sample, tell, and return what is due.

Every step leaves its work where the next round finds it, so a round may be killed or cut short.
"""

import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal, TypeVar

from attrs import Factory, define

from sluice.inspector import pacing, retry, sample, status, tell
from sluice.inspector.collect import Collector
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.lease import Lease
from sluice.ports import CallFailed
from sluice.settings import load_or_notify

# Shares of the invocation, by which each step must have stopped.
COLLECT_BY, SAMPLE_BY, RETURN_BY = 0.5, 0.7, 0.85
LONGEST_RETURNING = 45.0

T = TypeVar("T")
log = logging.getLogger(__name__)


@define
class Report:
    status: Literal["busy", "done"]
    groups_told: int = 0
    unreadable: dict[str, str] = Factory(dict)
    undeliverable: list[str] = Factory(list)


def run(ports: Ports, deadline: float) -> Report:
    settings = load_or_notify(Settings, ports.parameters, ports.incidents)
    if not (lease := Lease.take(ports.index, "inspector", ports.clock)):
        return Report("busy")
    clock, scope, report = ports.clock, ports.scope, Report("done")
    began, catalogue = clock.time(), LetterIndex(ports.index, clock)

    def by(share: float) -> float:
        return began + (deadline - began) * share

    def unless_unreadable(step: Callable[[str], T], arn: str) -> T | None:
        lease.renew()
        try:
            return step(arn)
        except CallFailed as error:
            log.error("Passing over a queue", extra={"queue": arn, "cause": str(error)})
            report.unreadable[arn] = str(error)
            return None

    with lease:
        collector = Collector(ports, catalogue, settings, lease.renew, by(COLLECT_BY))
        waiting = deque(arn for arn in scope.collected if unless_unreadable(collector.has_any, arn))
        while waiting and clock.time() < by(COLLECT_BY):  # In turns, so a flood starves no queue.
            if unless_unreadable(collector.collect_batch, arn := waiting.popleft()):
                waiting.append(arn)

        in_time = (arn for arn in scope.sampled if clock.time() < by(SAMPLE_BY))
        pace = pacing.record(ports.index).get()
        take_sample = partial(sample.take, ports, settings, pace)
        taken = (unless_unreadable(take_sample, arn) for arn in in_time)
        samples, found = [each for each in taken if each], status.read(ports.index).all_groups
        try:
            report.groups_told = tell.of_letters(ports, catalogue, settings, pace, found, samples)
            tell.of_unreadable(ports, report.unreadable)
        finally:
            until = min(by(RETURN_BY), clock.time() + LONGEST_RETURNING)
            problems = retry.return_what_is_due(ports, catalogue, settings, found, until)
        if problems is not None:
            tell.of_undeliverable(ports, problems)
            report.undeliverable = problems
    return report
