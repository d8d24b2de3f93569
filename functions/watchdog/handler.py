import os
from functools import lru_cache
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from sluice.aws.arn_lists import expand_lists
from sluice.watchdog.run import run
from sluice.watchdog.wiring import connect

logger = Logger(service="sluice")
ports = lru_cache(maxsize=1)(connect)


@logger.inject_lambda_context
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    return {"queues": run(ports(**expand_lists(os.environ)))}
