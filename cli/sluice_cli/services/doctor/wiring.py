"""Whether events reach the stack, and whether its settings let it act on them."""

import shlex

from sluice import arns
from sluice.aws.calls import CONFIG
from sluice.aws.cloudfront import CloudFront
from sluice.aws.s3 import EVENTBRIDGE, S3Bucket
from sluice.aws.sqs import SqsQueue
from sluice.invalidator.distribution import NotServed, read_site
from sluice.invalidator.settings import Settings
from sluice.settings import SWITCH, read_value, split_list
from sluice_cli.services import settings as config
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.meanings import MEANINGS
from sluice_cli.services.stack import Stack

NEEDED = {
    "SiteBucketName": {"s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:LifecycleExpiration:*"},
    "InboxBucketName": {"s3:ObjectCreated:*"},
}


def buckets(stack: Stack) -> Findings:
    parameters, s3 = stack.parameters, stack.session.client("s3", config=CONFIG)
    topic, is_fifo = parameters.get("InboxTopicArn"), parameters.get("ProcessorOrder") == "fifo"
    routes = [
        ("SiteBucketName", "ChangeQueueUrl", parameters.get("SiteBucket")),
        (
            "InboxBucketName",
            "JobQueueUrl",
            (parameters.get("InboxBucket") or is_fifo) and not topic,
        ),
    ]
    for output, queue, has_rule in routes:
        if not (name := stack.outputs.get(output)):
            continue
        document = S3Bucket(s3, name).notifications()
        sent = {
            event
            for each in document.get("QueueConfigurations", [])
            if arns.name_of(each["QueueArn"]) == arns.name_of(stack.output(queue))
            for event in each["Events"]
        }
        topics = [each["TopicArn"] for each in document.get("TopicConfigurations", [])]
        if sent >= NEEDED[output] or (has_rule and EVENTBRIDGE in document):
            continue
        if not (output == "InboxBucketName" and topic in topics):
            yield Finding(
                f"The bucket {name} no longer sends its events to Sluice.",
                "Switch its EventBridge notifications on, in the code that manages it too."
                if has_rule
                else f"Restore its notification to {topic or arns.name_of(stack.output(queue))}.",
            )


def distributions(stack: Stack) -> Findings:
    cdn = CloudFront(stack.session.client("cloudfront", config=CONFIG))
    for id_ in split_list(stack.outputs.get("Distributions", "")):
        bucket = stack.output("SiteBucketName")
        try:
            read_site(
                id_, cdn.configuration(id_), bucket, Settings(), caches_by_query=lambda _: False
            )
        except NotServed as error:
            problem, _, fix = str(error).rpartition(". ")
            yield Finding(f"{problem}.", fix)


def settings(stack: Stack) -> Findings:
    for part in config.parts_of(stack):
        found = config.effective(stack, part)
        is_unused = part == "processor" and all(each.source != "SSM" for each in found)
        for each in found:
            # The default stack has a processor, and many of its users have no API.
            if each.problem and not (is_unused and not _has_jobs(stack)):
                yield Finding(f"{each.name}: {each.problem}", f"sluice config set {each.name}")
            elif each.name == "processor/paused" and not each.problem and _is_paused(stack):
                yield Finding("The processor is paused.", f"sluice config unset {each.name}")
    prefix = stack.output("SettingsPrefix")
    pages = stack.session.client("ssm", config=CONFIG).get_paginator("get_parameters_by_path")
    for page in pages.paginate(Path=prefix, Recursive=True):
        for path in (each["Name"] for each in page["Parameters"]):
            if (name := path.removeprefix(f"{prefix}/")) not in MEANINGS:
                yield Finding(
                    f"{path} is not a setting. Did you mean {config.nearest(name)}?",
                    f"Set that, and run: aws ssm delete-parameter --name {shlex.quote(path)}",
                )


def _is_paused(stack: Stack) -> bool:
    """Read afresh, as `effective` hides a value that is stored encrypted."""
    text = config.parameters_of(stack, "processor").read(["paused"]).get("paused", "false")
    return read_value(SWITCH, text)


def _has_jobs(stack: Stack) -> bool:
    sqs = stack.session.client("sqs", config=CONFIG)
    return SqsQueue(sqs, stack.output("JobQueueUrl")).depth().total > 0
