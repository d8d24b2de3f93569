"""Stands in for the parts of CloudWatch that the console's charts need, and the emulator lacks.

It publishes the depths of the stack's queues, and the metrics that the functions write to their
logs. Every value is one that the local stack really had.
"""

import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import boto3

from sluice.aws.calls import CONFIG
from sluice.documents import as_json
from sluice.ports import Depth
from sluice_cli.local.emulator import Emulator
from sluice_cli.services.stack import Stack, describe

PERIOD, REPEAT_AFTER = 2.0, 30.0
# The emulator's alarms ignore dimensions. Without the dead-letter queue's own depth, its alarm
# would be raised by a backlog of jobs.
QUEUES = ["DeadLetterQueueUrl", "JobQueueUrl"]
LOGGED = {"ProcessorName": "Delivered", "InvalidatorName": "Changes"}


def start(emulator: Emulator, stack: Stack) -> None:
    emulator.spawn(__name__, stack.name)


def _watch(stack: Stack) -> None:
    cloudwatch = stack.session.client("cloudwatch", config=CONFIG)
    queues = [stack.queue(stack.output(each)) for each in QUEUES]
    readers = [_logged(stack, stack.output(output), name) for output, name in LOGGED.items()]
    published, published_at = list[Depth](), 0.0
    while True:
        depths = [queue.depth() for queue in queues]
        if depths != published or time.time() > published_at + REPEAT_AFTER:
            points = [
                _point(f"ApproximateNumberOfMessages{which}", value, time.time(), QueueName=name)
                for name, depth in zip((q.url.split("/")[-1] for q in queues), depths, strict=True)
                for which, value in (("Visible", depth.visible), ("NotVisible", depth.in_flight))
            ]
            cloudwatch.put_metric_data(Namespace="AWS/SQS", MetricData=points)
            published, published_at = depths, time.time()
        for points in filter(None, map(next, readers)):
            cloudwatch.put_metric_data(Namespace="Sluice", MetricData=points)
        time.sleep(PERIOD)


def _logged(stack: Stack, function: str, name: str) -> Iterator[list[Any]]:
    """Each time, yields the points of a metric that the function has logged since the last time."""
    functions = stack.session.client("lambda", config=CONFIG)
    group = functions.get_function_configuration(FunctionName=function)["LoggingConfig"]["LogGroup"]
    pages = stack.session.client("logs", config=CONFIG).get_paginator("filter_log_events")
    start = 0
    while True:
        end = round((time.time() - PERIOD) * 1000)  # The latest lines may still be arriving.
        found = pages.paginate(logGroupName=group, startTime=start, endTime=end)
        documents = (as_json(text) for text in found.search("events[].message"))
        yield [
            _point(name, sum(each[name]), each["_aws"]["Timestamp"] / 1000, Stack=stack.name)
            for each in documents
            if isinstance(each, dict) and {"_aws", name} <= each.keys()
        ]
        start = end + 1


def _point(name: str, value: float, at: float, **dimensions: str) -> Any:
    return {
        "MetricName": name,
        "Value": value,
        "Timestamp": datetime.fromtimestamp(at, UTC),
        "Dimensions": [{"Name": key, "Value": text} for key, text in dimensions.items()],
    }


if __name__ == "__main__":
    _watch(describe(sys.argv[1], boto3.Session()))
