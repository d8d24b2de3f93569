"""Checks a user's own queues for common mistakes."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG
from sluice.aws.sqs import SqsQueue
from sluice.aws.targets import Queues
from sluice.notices import span
from sluice.ports import CallFailed
from sluice_cli.services.doctor.findings import Finding, Findings

MAX_RETENTION = 14 * 86400
THREADS = 10


def sources_of(session: Session, dlqs: Collection[str]) -> list[str]:
    """The queues that redrive to any of `dlqs`. It reads each queue of the region once."""
    sqs = session.client("sqs", config=CONFIG)

    def attributes(url: str) -> Mapping[str, str]:
        try:
            return SqsQueue(sqs, url).attributes()
        except CallFailed:  # The caller may not read this queue, or it was just deleted.
            return {}

    pages = sqs.get_paginator("list_queues").paginate(PaginationConfig={"PageSize": 1000})
    with ThreadPoolExecutor(THREADS) as pool:
        found = pool.map(attributes, [url for page in pages for url in page.get("QueueUrls", [])])
    return [
        each["QueueArn"] for each in found if _dlq_of(each) and arns.is_listed(_dlq_of(each), dlqs)
    ]


def _dlq_of(attributes: Mapping[str, str]) -> str:
    return str(json.loads(attributes.get("RedrivePolicy") or "{}").get("deadLetterTargetArn", ""))


def check(session: Session, arn: str) -> Findings:
    queues = Queues(session.client("sqs", config=CONFIG))
    own = queues.queue(arn).attributes()
    dlq = _dlq_of(own)
    functions = session.client("lambda", config=CONFIG)
    pages = functions.get_paginator("list_event_source_mappings").paginate(EventSourceArn=arn)
    consumers = [each["FunctionArn"] for page in pages for each in page["EventSourceMappings"]]
    timeouts, dlq_retention = {}, None
    for consumer in consumers:
        # A mapping remains after its function has been deleted.
        with suppress(functions.exceptions.ResourceNotFoundException):
            settings = functions.get_function_configuration(FunctionName=consumer)
            timeouts[consumer] = settings["Timeout"]
    try:
        dlq_retention = queues.queue(dlq).retention() if dlq else None
    except CallFailed as error:
        yield Finding(
            f"The dead-letter queue of {arns.name_of(arn)} cannot be read. {error}",
            f"If {arns.name_of(dlq)} was deleted, create it again or change the RedrivePolicy.",
        )
    yield from mistakes(arn, own, dlq_retention, timeouts)


def mistakes(
    arn: str, own: Mapping[str, str], dlq_retention: int | None, timeouts: Mapping[str, int]
) -> Findings:
    """`own` holds the queue's attributes, and `timeouts` its Lambda consumers' timeouts."""
    name, redrive = arns.name_of(arn), json.loads(own.get("RedrivePolicy") or "{}")
    if not redrive:
        yield Finding(
            f"{name} has no dead-letter queue, so a failing message is retried until it expires.",
            "Give it a RedrivePolicy, with a maxReceiveCount of 5 or more.",
        )
    elif int(redrive["maxReceiveCount"]) == 1:
        yield Finding(
            f"{name} has a maxReceiveCount of 1, so a single throttle or restart "
            "dead-letters a message.",
            "Raise maxReceiveCount to 5 or more.",
        )
    retention = int(own["MessageRetentionPeriod"])
    # A FIFO queue resets a message's age when it is dead-lettered, so FIFO is not affected.
    could_be_longer = dlq_retention and dlq_retention < MAX_RETENTION
    if could_be_longer and (dlq_retention or 0) <= retention and not name.endswith(".fifo"):
        yield Finding(
            f"The dead-letter queue of {name} has a retention of {span(dlq_retention or 0)}, no "
            "longer than its source's. A message keeps its age when it is dead-lettered, so it "
            "can expire as soon as it arrives.",
            f"Set the dead-letter queue's MessageRetentionPeriod to {MAX_RETENTION}.",
        )
    if not timeouts and not int(own.get("ReceiveMessageWaitTimeSeconds", 0)):
        yield Finding(
            f"{name} uses short polling, unless its consumer sets WaitTimeSeconds.",
            "Set ReceiveMessageWaitTimeSeconds to 20.",
        )
    visibility = int(own["VisibilityTimeout"])
    for function, timeout in timeouts.items():
        if visibility < timeout:
            yield Finding(
                f"{name} has a visibility timeout of {visibility} s, and {arns.name_of(function)} "
                f"may run for {timeout} s, so a message can be handled twice.",
                f"Set VisibilityTimeout to {6 * timeout}.",
            )
