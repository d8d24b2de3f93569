"""Checks that the buckets send their events to the stack, and that CloudFront serves the site."""

from sluice import arns
from sluice.aws.calls import CONFIG
from sluice.aws.cloudfront import CloudFront
from sluice.aws.s3 import EVENTBRIDGE, S3Bucket
from sluice.invalidator.distribution import NotServed, read_site
from sluice.invalidator.settings import Settings
from sluice.settings import split_list
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

NEEDED_EVENTS = {
    "SiteBucketName": {"s3:ObjectCreated:*", "s3:ObjectRemoved:*", "s3:LifecycleExpiration:*"},
    "InboxBucketName": {"s3:ObjectCreated:*"},
}


def buckets(stack: Stack) -> Findings:
    parameters, s3 = stack.parameters, stack.session.client("s3", config=CONFIG)
    topic, is_fifo = parameters.get("InboxTopicArn"), parameters.get("ProcessorOrder") == "fifo"
    # A route is the bucket's output, the queue's output, and whether it uses EventBridge.
    routes = [
        ("SiteBucketName", "ChangeQueueUrl", parameters.get("SiteBucket")),
        (
            "InboxBucketName",
            "JobQueueUrl",
            (parameters.get("InboxBucket") or is_fifo) and not topic,
        ),
    ]
    for output, queue, uses_eventbridge in routes:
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
        if sent >= NEEDED_EVENTS[output] or (uses_eventbridge and EVENTBRIDGE in document):
            continue
        if not (output == "InboxBucketName" and topic in topics):
            yield Finding(
                f"The bucket {name} no longer sends its events to Sluice.",
                "Switch on its EventBridge notifications, also in any code that manages it."
                if uses_eventbridge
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
