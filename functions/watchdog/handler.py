import os
import time
from functools import lru_cache
from typing import Any

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from sluice.aws.arn_lists import expand_lists
from sluice.aws.calls import QUICK_CONFIG
from sluice.aws.cloudwatch import QueueMetrics
from sluice.aws.dynamodb import DynamoStore
from sluice.aws.sns import SnsTopic
from sluice.aws.ssm import SsmParameters
from sluice.aws.targets import Queues
from sluice.incidents import Incidents
from sluice.notices import Admins
from sluice.settings import split_list
from sluice.watchdog.own_queue import Processor
from sluice.watchdog.run import Ports, run

logger = Logger(service="sluice")


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return {"queues": run(connect(**expand_lists(os.environ)))}


@lru_cache(maxsize=1)
def connect(**lists: str) -> Ports:
    env = os.environ | lists
    dynamodb, ssm = (
        boto3.client("dynamodb", config=QUICK_CONFIG),
        boto3.client("ssm", config=QUICK_CONFIG),
    )
    store, queues = (
        DynamoStore(dynamodb, env["TABLE_NAME"]),
        Queues(boto3.client("sqs", config=QUICK_CONFIG)),
    )
    topic = SnsTopic(boto3.client("sns", config=QUICK_CONFIG), env["ADMIN_TOPIC_ARN"])
    admins = Admins(topic, env["STACK_NAME"])
    processor = Processor(
        env["JOB_QUEUE_ARN"],
        SsmParameters(ssm, env["PROCESSOR_SETTINGS_PATH"]),
        Incidents(DynamoStore(dynamodb, env["PROCESSOR_TABLE_NAME"]), admins, time),
    )
    return Ports(
        clock=time,
        parameters=SsmParameters(ssm, env["SETTINGS_PATH"]),
        store=store,
        incidents=Incidents(store, admins, time),
        queues=tuple(dict.fromkeys(split_list(f"{processor.queue},{env['WATCHED_QUEUE_ARNS']}"))),
        depth=lambda arn: queues.queue(arn).depth(),
        metric=QueueMetrics(boto3.client("cloudwatch", config=QUICK_CONFIG)).total,
        is_held_back=processor.holds_back,
        call_interval=processor.call_interval,
    )
