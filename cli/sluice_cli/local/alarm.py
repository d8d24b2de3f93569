"""Stands in for CloudWatch, because the emulator publishes no SQS metrics.

It sets the burst alarm's state as CloudWatch would, with a period of a second in place of a minute.
"""

import sys
import time

import boto3

from sluice.aws.calls import CONFIG
from sluice.aws.sqs import SqsQueue
from sluice_cli.local.emulator import Emulator
from sluice_cli.services.stack import Stack

PERIOD = 1.0


def start(emulator: Emulator, stack: Stack) -> None:
    emulator.spawn(__name__, stack.output("ChangeQueueUrl"), stack.output("BurstAlarmName"))


def _watch(queue_url: str, alarm_name: str) -> None:
    queue = SqsQueue(boto3.client("sqs", config=CONFIG), queue_url)
    cloudwatch = boto3.client("cloudwatch", config=CONFIG)
    before, was_raised = 0, False
    while True:
        depth = queue.depth()
        # Deletes can hide arrivals from the total, so any change of it counts.
        is_raised = depth.visible + depth.in_flight != before
        if is_raised != was_raised:
            cloudwatch.set_alarm_state(
                AlarmName=alarm_name,
                StateValue="ALARM" if is_raised else "OK",
                StateReason="Set by the local stand-in for CloudWatch",
            )
        before, was_raised = depth.visible + depth.in_flight, is_raised
        time.sleep(PERIOD)


if __name__ == "__main__":
    _watch(*sys.argv[1:])
