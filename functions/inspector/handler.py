import os
import time
from functools import lru_cache
from typing import Any

import boto3
from attrs import asdict
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from sluice.aws.arn_lists import expand_lists
from sluice.inspector.ports import Ports
from sluice.inspector.run import run
from sluice.inspector.wiring import ports_for

logger = Logger(service="sluice")


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    ports = connect(**expand_lists(os.environ))
    return asdict(run(ports, time.time() + context.get_remaining_time_in_millis() / 1000))


@lru_cache(maxsize=1)
def connect(**lists: str) -> Ports:
    return ports_for(boto3.Session(), os.environ | lists)
