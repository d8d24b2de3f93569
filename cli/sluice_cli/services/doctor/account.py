"""Checks the last deploy, and the regions and KMS keys of the resources that the stack names."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from boto3 import Session

from sluice import arns
from sluice.aws.account import AwsAccount
from sluice.aws.calls import CONFIG
from sluice.aws.s3 import S3Bucket
from sluice.aws.targets import Queues
from sluice.settings import split_list
from sluice.wiring import Wiring
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

# The stack parameters that name queues whose messages Sluice reads or writes.
USED_QUEUES = ["DeadLetterQueueArns", "CollectedQueueArns", "RetryTargetArns"]
# The stack parameters that name queues of which Sluice reads only the depth and the metrics.
MEASURED_QUEUES = ["WatchedQueueArns", "ScalerQueueArn"]


def listed_in(parameters: Mapping[str, str], *names: str) -> list[str]:
    return [arn for name in names for arn in split_list(parameters.get(name, ""))]


def is_in_region(stack: Stack, arn: str) -> bool:
    return arn.split(":")[3] == stack.region


def last_deploy(stack: Stack) -> Findings:
    if "ROLLBACK" not in stack.status and "FAILED" not in stack.status:
        return
    cloudformation = stack.session.client("cloudformation", config=CONFIG)
    pages = cloudformation.get_paginator("describe_stack_events").paginate(StackName=stack.arn)
    cause = first_failure(event for page in pages for event in page["StackEvents"])
    delete = "run `sam delete`, " if stack.status == "ROLLBACK_COMPLETE" else ""
    yield Finding(
        f"The stack is in {stack.status}. {cause}".strip(),
        f"Correct the cause, {delete}and deploy again.",
    )


def first_failure(newest_first: Iterable[Mapping[str, Any]]) -> str:
    """The first failure of the last deploy. Later failures are mostly its consequences."""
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
    listed = listed_in(parameters, *USED_QUEUES, *MEASURED_QUEUES, *others)
    regions_by_name = {arn: arn.split(":")[3] for arn in listed if arn.count(":") > 3}
    s3 = session.client("s3", config=CONFIG)
    inbox = [] if parameters.get("InboxTopicArn") else listed_in(parameters, "InboxBucket")
    buckets = listed_in(parameters, "SiteBucket", "SiteBuckets") + inbox
    regions_by_name |= {name: S3Bucket(s3, name).region() for name in buckets}
    for name, region in regions_by_name.items():
        if region != session.region_name:
            yield Finding(
                f"{name} is in another region, {region}. The stack is in {session.region_name}.",
                f"Deploy a separate stack for it, with --region {region}.",
            )


def kms_keys(stack: Stack) -> Findings:
    granted, kms = (
        listed_in(stack.parameters, "KmsKeyArns"),
        stack.session.client("kms", config=CONFIG),
    )
    for what, key in _encrypted(stack):
        if key in granted or "alias/aws/" in key:
            continue
        try:
            found = kms.describe_key(KeyId=key)["KeyMetadata"]
            arn, is_aws_managed = found["Arn"], found.get("KeyManager") == "AWS"
        except kms.exceptions.ClientError:  # The key's policy may not let the caller describe it.
            arn, is_aws_managed = key, False
        if not (is_aws_managed or any(each.endswith(arn) for each in granted)):
            yield Finding(
                f"{what} is encrypted with a KMS key that Sluice has no permission to use.",
                f"Add the key's ARN to KmsKeyArns, and deploy again: {arn}",
            )


def _encrypted(stack: Stack) -> Iterator[tuple[str, str]]:
    """Yields the name and the KMS key of each encrypted setting, inbox and queue."""
    session = stack.session
    pages = session.client("ssm", config=CONFIG).get_paginator("describe_parameters")
    prefix = stack.output("SettingsPrefix") + "/"
    filters = [{"Key": "Name", "Option": "BeginsWith", "Values": [prefix]}]
    for page in pages.paginate(ParameterFilters=filters):  # type: ignore[arg-type]
        yield from ((p["Name"], p["KeyId"]) for p in page["Parameters"] if p.get("KeyId"))
    for bucket in listed_in(stack.parameters, "InboxBucket"):
        reply = session.client("s3", config=CONFIG).get_bucket_encryption(Bucket=bucket)
        for rule in reply["ServerSideEncryptionConfiguration"]["Rules"]:
            if key := rule.get("ApplyServerSideEncryptionByDefault", {}).get("KMSMasterKeyID"):
                yield bucket, key
    queues = Queues(session.client("sqs", config=CONFIG))
    used = listed_in(stack.parameters, *USED_QUEUES)
    existing = (
        AwsAccount(Wiring(session=session).client).queues()
        if any(map(arns.is_pattern, used))
        else []
    )
    matched = [arn for arn in existing if arns.is_listed(arn, used)]
    for arn in dict.fromkeys([*filter(arns.is_queue, used), *matched]):
        if is_in_region(stack, arn) and (
            key := queues.queue(arn).attributes().get("KmsMasterKeyId")
        ):
            yield arns.name_of(arn), key
