"""What a deploy needs of the account: one region, and keys."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG
from sluice.aws.s3 import S3Bucket
from sluice.aws.targets import Queues
from sluice.settings import split_list
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

READ_OR_WRITTEN = ["DeadLetterQueueArns", "CollectedQueueArns", "RetryTargetArns"]
COUNTED = ["WatchedQueueArns", "ScalerQueueArn"]


def named(parameters: Mapping[str, str], *names: str) -> list[str]:
    return [arn for name in names for arn in split_list(parameters.get(name, ""))]


def is_near(stack: Stack, arn: str) -> bool:
    return arn.split(":")[3] == stack.region


def last_deploy(stack: Stack) -> Findings:
    if "ROLLBACK" not in stack.status and "FAILED" not in stack.status:
        return
    cloudformation = stack.session.client("cloudformation", config=CONFIG)
    pages = cloudformation.get_paginator("describe_stack_events").paginate(StackName=stack.arn)
    cause = first_failure(event for page in pages for event in page["StackEvents"])
    delete = "run `sam delete`, " * (stack.status == "ROLLBACK_COMPLETE")
    yield Finding(
        f"The stack is in {stack.status}. {cause}".strip(),
        f"Put that right, {delete}and deploy again.",
    )


def first_failure(newest_first: Iterable[Mapping[str, Any]]) -> str:
    """In the last deploy. Those after it are mostly its consequences."""
    cause = ""
    for event in newest_first:
        reason = event.get("ResourceStatusReason", "")
        if reason == "User Initiated":
            break
        if event["ResourceStatus"].endswith("FAILED"):
            cause = f"{event['LogicalResourceId']}: {reason}"
    return cause


def regions(session: Session, parameters: Mapping[str, str]) -> Findings:
    others = "KmsKeyArns", "TopicKeyArn", "InboxTopicArn"
    arns_named = named(parameters, *READ_OR_WRITTEN, *COUNTED, *others)
    homes = {arn: arn.split(":")[3] for arn in arns_named if arn.count(":") > 3}
    s3 = session.client("s3", config=CONFIG)
    inbox = [] if parameters.get("InboxTopicArn") else named(parameters, "InboxBucket")
    homes |= {name: S3Bucket(s3, name).region() for name in named(parameters, "SiteBucket") + inbox}
    for name, home in homes.items():
        if home != session.region_name:
            yield Finding(
                f"{name} is in another region, {home}, and the stack is in {session.region_name}.",
                f"Deploy a stack for it with --region {home}.",
            )


def keys(stack: Stack) -> Findings:
    granted, kms = named(stack.parameters, "KmsKeyArns"), stack.session.client("kms", config=CONFIG)
    for what, key in _encrypted(stack):
        if key in granted or "alias/aws/" in key:
            continue
        try:
            found = kms.describe_key(KeyId=key)["KeyMetadata"]
            arn, is_aws_own = found["Arn"], found.get("KeyManager") == "AWS"
        except kms.exceptions.ClientError:  # Its policy may not admit the caller.
            arn, is_aws_own = key, False
        if not (is_aws_own or any(each.endswith(arn) for each in granted)):
            yield Finding(
                f"{what} is encrypted with a KMS key that Sluice was not granted.",
                f"Add the key's ARN to KmsKeyArns, and deploy again: {arn}",
            )


def _encrypted(stack: Stack) -> Iterator[tuple[str, str]]:
    session = stack.session
    pages = session.client("ssm", config=CONFIG).get_paginator("describe_parameters")
    prefix = stack.output("SettingsPrefix") + "/"
    filters = [{"Key": "Name", "Option": "BeginsWith", "Values": [prefix]}]
    for page in pages.paginate(ParameterFilters=filters):  # type: ignore[arg-type]
        yield from ((p["Name"], p["KeyId"]) for p in page["Parameters"] if p.get("KeyId"))
    for bucket in named(stack.parameters, "InboxBucket"):
        reply = session.client("s3", config=CONFIG).get_bucket_encryption(Bucket=bucket)
        for rule in reply["ServerSideEncryptionConfiguration"]["Rules"]:
            if key := rule.get("ApplyServerSideEncryptionByDefault", {}).get("KMSMasterKeyID"):
                yield bucket, key
    queues = Queues(session.client("sqs", config=CONFIG))
    for arn in filter(arns.is_queue, named(stack.parameters, *READ_OR_WRITTEN)):
        if is_near(stack, arn) and (key := queues.queue(arn).attributes().get("KmsMasterKeyId")):
            yield arns.name_of(arn), key
