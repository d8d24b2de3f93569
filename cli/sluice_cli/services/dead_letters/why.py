"""Says why a group's letters failed. For a plain redrive, it searches the consumer's logs."""

import re
import time

from attrs import frozen
from boto3 import Session

from sluice import arns
from sluice.aws.logs import AwsLogs
from sluice.inspector import evidence, sample
from sluice.inspector.state import Group
from sluice.inspector.why import Failure, Finding, explain
from sluice.ports import Clock, Logs, SluiceError
from sluice.wiring import Wiring
from sluice_cli.services.dead_letters import peek
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import Note, OnProgress, Working, ignore

SECONDS_EACH = 90
MAX_GROUPS = 5


@frozen
class Explanation:
    group: Group
    finding: Finding
    failures: list[Failure]
    """The letters that were looked for."""


def is_group_id(typed: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{1,10}", typed.strip().lower()))


def explain_group(
    service: DeadLetterService, typed: str, on_progress: OnProgress = ignore
) -> Explanation:
    """The group may be a collected one, or one that a digest found in a sampled queue."""
    ports, (id_, sampled_queue) = service.ports, service.locate(typed)
    if not sampled_queue:
        group = service.find_group(id_)
        failures = evidence.failures_of(group, service.index, ports.archive)
        return _explain(group, failures, ports.logs, ports.clock, on_progress)

    on_progress(Note(peek.SIDE_EFFECTS, is_warning=True))
    queue, rules = ports.targets.queue(sampled_queue), service.settings(on_progress).rules
    groups = sample.peek(
        queue, sampled_queue, sample.SAMPLE_SIZE, peek.VISIBILITY_TIMEOUT, rules=rules
    )
    if not (found := next((each for each in groups if each.id == id_), None)):
        raise SluiceError(f"A sample of {arns.name_of(sampled_queue)} has no letter of {id_} now.")
    return _explain(found, _failures(found, ports.clock), ports.logs, ports.clock, on_progress)


def explain_queue(
    session: Session, name: str, on_progress: OnProgress = ignore
) -> list[Explanation]:
    """Explains the largest groups in a sample of any queue. It needs no stack."""
    groups = peek.peek_queue(session, name, sample.SAMPLE_SIZE, on_progress).groups
    if len(groups) > MAX_GROUPS:
        on_progress(Note(f"Explaining the largest {MAX_GROUPS} of {len(groups)} groups."))
    logs = AwsLogs(Wiring(session=session).client)
    return [_explain(g, _failures(g, time), logs, time, on_progress) for g in groups[:MAX_GROUPS]]


def _failures(group: Group, clock: Clock) -> list[Failure]:
    return [Failure.of(each, clock.time()) for each in group.examples]


def _explain(
    group: Group, failures: list[Failure], logs: Logs | None, clock: Clock, on_progress: OnProgress
) -> Explanation:
    if not (group.is_plain_redrive and logs):
        summary = (
            "The letters give their own cause, so no logs were searched."
            if group.cause
            else "The letters name no queue that they came from, so their consumer is not known."
        )
        return Explanation(group, Finding(None, summary), [])
    on_progress(Working("Searching the consumer's logs"))
    finding = explain(logs, group.signature.source, failures, clock, clock.time() + SECONDS_EACH)
    return Explanation(group, finding, failures)
