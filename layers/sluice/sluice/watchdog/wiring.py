"""Builds the watchdog's adapters."""

import time

from sluice.aws.cloudwatch import QueueMetrics
from sluice.aws.dynamodb import DynamoIndex, DynamoStore
from sluice.aws.ssm import SsmParameters
from sluice.aws.targets import Queues
from sluice.settings import split_list
from sluice.watchdog.own_queue import Processor, open_uploads
from sluice.watchdog.run import Ports
from sluice.wiring import Wiring


def ports_for(wiring: Wiring) -> Ports:
    queues, variable = Queues(wiring.client("sqs")), wiring.variable
    processor = Processor(
        variable("JOB_QUEUE_ARN"),
        SsmParameters(wiring.client("ssm"), variable("PROCESSOR_SETTINGS_PATH")),
        wiring.incidents(DynamoStore(wiring.client("dynamodb"), variable("PROCESSOR_TABLE_NAME"))),
    )
    watched = split_list(f"{processor.queue},{variable('WATCHED_QUEUE_ARNS')}")
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        store=wiring.store,
        incidents=wiring.incidents(),
        queues=tuple(dict.fromkeys(watched)),
        depth=lambda arn: queues.queue(arn).depth(),
        metric=QueueMetrics(wiring.client("cloudwatch")).total,
        is_held_back=processor.holds_back,
        call_interval=processor.call_interval,
        job_queue=processor.queue,
        open_uploads=lambda: open_uploads(
            DynamoIndex(wiring.client("dynamodb"), variable("UPLOAD_TABLE_NAME"))
        ),
    )
