"""The worker's adapters, and what it learns from the queue's own configuration."""

import json
import logging
import random
import time

from attrs import evolve
from boto3 import Session

from sluice.aws.calls import CONFIG, QUICK_CONFIG, calling
from sluice.aws.claims import DynamoClaims
from sluice.aws.queues import arn_of, region_of
from sluice.aws.targets import Queues
from sluice.jobs.keys import EXPRESSION
from sluice.letters import DeadLetters
from sluice.ports import SluiceError
from sluice.worker.ports import Ports
from sluice.worker.run import Policy

MIN_VISIBILITY_TIMEOUT = 2  # The heartbeat could not keep up with a shorter timeout.

log = logging.getLogger(__name__)


def connect(
    name: str, session: Session | None, dlq: str | None, table: str | None, policy: Policy
) -> tuple[Ports, Policy]:
    try:
        policy = evolve(policy, key_expression=EXPRESSION.read(policy.key_expression))
    except ValueError:
        raise SluiceError(f"The idempotency key must be {EXPRESSION.allowed}.") from None
    session = session or Session(region_name=region_of(name))
    arn = arn_of(session, name)
    with calling("reach SQS"):
        # Other calls get a short timeout, because a stalled heartbeat would let a job run twice.
        queues = Queues(session.client("sqs", config=QUICK_CONFIG))
        long_polling = session.client("sqs", config=CONFIG)
    queue = queues.queue(arn)
    attributes = queue.attributes()
    redrive = json.loads(attributes.get("RedrivePolicy") or "{}")
    if redrive:
        # The worker must give up before SQS does, because SQS's own redrive records no cause.
        max_attempts = min(policy.max_attempts, int(redrive["maxReceiveCount"]))
        policy = evolve(policy, max_attempts=max_attempts)
    dlq_arn = arn_of(session, dlq) if dlq else redrive.get("deadLetterTargetArn")
    if dlq_arn == arn:
        raise SluiceError("A queue cannot be its own dead-letter queue.")
    if not dlq_arn:
        log.warning("The queue has no dead-letter queue, so a job that is given up stays in it.")
    ports = Ports(
        clock=time,
        jitter=random.random,
        queue=queue,
        poll=evolve(queue, client=long_polling).poll,
        visibility=max(int(attributes["VisibilityTimeout"]), MIN_VISIBILITY_TIMEOUT),
        dead_letters=DeadLetters(queues.queue(dlq_arn), None, "worker") if dlq_arn else None,
        claims=_claims(session, table) if table else None,
    )
    return ports, policy


def _claims(session: Session, table: str) -> DynamoClaims:
    client = session.client("dynamodb", config=QUICK_CONFIG)
    with calling(f"read the table {table}"):
        found = client.describe_table(TableName=table)["Table"]
    types = {each["AttributeName"]: each["AttributeType"] for each in found["AttributeDefinitions"]}
    keys = found["KeySchema"]
    if [types[key["AttributeName"]] for key in keys] != ["S"]:
        raise SluiceError(f"The table {table} needs a partition key of type S, and no sort key.")
    return DynamoClaims(client, table, keys[0]["AttributeName"])
