"""Builds the inspector's adapters. `sluice dlq` builds the same, from the function's variables."""

import time
from functools import partial

from sluice.aws.account import AwsAccount
from sluice.aws.calls import BULK_CONFIG, QUICK_CONFIG, in_parallel
from sluice.aws.dynamodb import DynamoIndex
from sluice.aws.logs import AwsLogs
from sluice.aws.s3 import S3Bucket
from sluice.aws.targets import AwsTargets
from sluice.inspector.ports import Ports
from sluice.inspector.scope import Scope
from sluice.wiring import Wiring

# Each thread may be parsing one reply of ten large messages, which takes about 100 MB of the
# function's 1,024 MB.
QUEUES_AT_ONCE = 5


def ports_for(wiring: Wiring) -> Ports:
    index = DynamoIndex(wiring.client("dynamodb", BULK_CONFIG), wiring.variable("TABLE_NAME"))
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        index=index,
        archive=S3Bucket(wiring.client("s3", BULK_CONFIG), wiring.variable("ARCHIVE_BUCKET")),
        targets=AwsTargets(wiring.client("sqs"), lambda: wiring.client("lambda")),
        incidents=wiring.incidents(index),
        scope=Scope.from_variables(wiring.variable, wiring.variable("LOG_GROUP_LIST", "")),
        account=AwsAccount(wiring.client),
        logs=AwsLogs(partial(wiring.client, config=QUICK_CONFIG)),
        parallel=partial(in_parallel, threads=QUEUES_AT_ONCE),
    )
