"""Builds the invalidator's adapters from the function's environment variables."""

import time
from functools import partial

from sluice.aws.calls import BULK_CONFIG
from sluice.aws.cloudfront import CloudFront
from sluice.aws.metrics import measure
from sluice.aws.s3 import S3Bucket
from sluice.aws.sqs import SqsQueue
from sluice.invalidator.ports import Ports
from sluice.letters import DeadLetters
from sluice.settings import split_list
from sluice.wiring import Wiring


def ports_for(wiring: Wiring) -> Ports:
    sqs, s3 = wiring.client("sqs", BULK_CONFIG), wiring.client("s3")
    queue = SqsQueue(sqs, wiring.variable("CHANGE_QUEUE_URL"))
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        queue=queue,
        dead_letters=DeadLetters(
            SqsQueue(sqs, wiring.variable("DEAD_LETTER_QUEUE_URL")),
            S3Bucket(s3, wiring.variable("ARCHIVE_BUCKET")),
            "invalidator",
        ),
        store=wiring.store,
        incidents=wiring.incidents(),
        bucket=S3Bucket(s3, wiring.variable("SITE_BUCKET")),
        cdn=CloudFront(wiring.client("cloudfront")),
        measure=partial(measure, wiring.variable("STACK_NAME")),
        distribution_ids=tuple(dict.fromkeys(split_list(wiring.variable("DISTRIBUTION_IDS")))),
        own_function=wiring.variable("SITE_FUNCTION_ARN"),
        queue_created_at=lambda: float(queue.attributes()["CreatedTimestamp"]),
    )
