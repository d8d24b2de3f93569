"""Builds the inspector's adapters. `sluice dlq` builds the same, from the function's variables."""

import os
import time
from collections.abc import Callable
from functools import lru_cache

from sluice.aws.arn_lists import expand_lists
from sluice.aws.calls import BULK_CONFIG
from sluice.aws.dynamodb import DynamoIndex
from sluice.aws.s3 import S3Bucket
from sluice.aws.targets import AwsTargets
from sluice.inspector.ports import Ports
from sluice.inspector.scope import Scope
from sluice.wiring import Wiring


def ports_for(wiring: Wiring) -> Ports:
    index = DynamoIndex(wiring.client("dynamodb", BULK_CONFIG), wiring.variable("TABLE_NAME"))
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        index=index,
        archive=S3Bucket(wiring.client("s3", BULK_CONFIG), wiring.variable("ARCHIVE_BUCKET")),
        targets=AwsTargets(wiring.client("sqs"), lambda: wiring.client("lambda")),
        incidents=wiring.incidents(index),
        scope=Scope.from_variables(wiring.variable),
    )


def connector() -> Callable[[], Ports]:
    """Returns a function that reuses its ports until a deploy changes one of the lists of ARNs."""

    @lru_cache(maxsize=1)
    def connect(**lists: str) -> Ports:
        return ports_for(Wiring(variables=os.environ | lists))

    return lambda: connect(**expand_lists(os.environ))
