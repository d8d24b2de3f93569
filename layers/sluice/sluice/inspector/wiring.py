"""Builds the inspector's adapters. `sluice dlq` builds the same, from the function's variables."""

import time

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
