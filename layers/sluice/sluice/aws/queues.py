"""Finds a queue that a user has given by its name, its URL or its ARN."""

import re

from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG, calling


def region_of(text: str) -> str | None:
    found = re.search(r"(?:^arn:[a-z-]+:sqs:|//sqs\.)([a-z]{2}(?:-[a-z]+)+-\d)[:.]", text.strip())
    return found[1] if found else None


def arn_of(session: Session, text: str) -> str:
    """Returns the queue's ARN. The ARN of a Lambda function is returned unchanged."""
    if arns.is_queue(text := text.strip()) or arns.is_function(text):
        return text
    *before, name = re.sub(r"^\w+://[^/]*", "", text).strip("/").split("/")
    owner = {"QueueOwnerAWSAccountId": before[-1]} if before else {}
    with calling(f"find the queue {name} in {session.region_name or 'any region (give --region)'}"):
        sqs = session.client("sqs", config=CONFIG)
        url = sqs.get_queue_url(QueueName=name, **owner)["QueueUrl"]
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
    return found["Attributes"]["QueueArn"]
