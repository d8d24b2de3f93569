"""Builds the scaler's adapters."""

import time

from sluice.aws.autoscaling import AutoScalingGroup
from sluice.aws.calls import QUICK_CONFIG
from sluice.aws.targets import Queues
from sluice.scaler.run import Ports
from sluice.wiring import Wiring


def connect() -> Ports:
    wiring = Wiring(QUICK_CONFIG)
    queues, queue_arn = Queues(wiring.client("sqs")), wiring.variable("QUEUE_ARN")
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        store=wiring.store,
        incidents=wiring.incidents(),
        depth=lambda: queues.queue(queue_arn).depth(),
        group=AutoScalingGroup(wiring.client("autoscaling"), wiring.variable("GROUP_NAME")),
    )
