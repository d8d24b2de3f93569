"""The inspector's adapters. `sluice dlq` builds the same ones, from the function's variables."""

import time
from collections.abc import Mapping
from functools import cache

from boto3 import Session

from sluice.aws.calls import BULK_CONFIG, CONFIG
from sluice.aws.dynamodb import DynamoIndex
from sluice.aws.s3 import S3Bucket
from sluice.aws.sns import SnsTopic
from sluice.aws.ssm import SsmParameters
from sluice.aws.targets import AwsTargets
from sluice.incidents import Incidents
from sluice.inspector.ports import Ports
from sluice.inspector.scope import Scope
from sluice.notices import Admins


def ports_for(session: Session, env: Mapping[str, str]) -> Ports:
    index = DynamoIndex(session.client("dynamodb", config=BULK_CONFIG), env["TABLE_NAME"])
    topic = SnsTopic(session.client("sns", config=CONFIG), env["ADMIN_TOPIC_ARN"])
    functions = cache(lambda: session.client("lambda", config=CONFIG))
    return Ports(
        clock=time,
        parameters=SsmParameters(session.client("ssm", config=CONFIG), env["SETTINGS_PATH"]),
        index=index,
        archive=S3Bucket(session.client("s3", config=BULK_CONFIG), env["ARCHIVE_BUCKET"]),
        targets=AwsTargets(session.client("sqs", config=CONFIG), functions),
        incidents=Incidents(index, Admins(topic, env["STACK_NAME"]), time),
        scope=Scope.from_variables(env),
    )
