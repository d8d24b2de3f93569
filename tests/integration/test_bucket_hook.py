import json

import boto3
import pytest
from aws_lambda_powertools.utilities.data_classes import CloudFormationCustomResourceEvent

from sluice.bucket_hook.run import run
from sluice.bucket_hook.wiring import open_bucket
from tests.support.answers import cloudformation_inbox
from tests.support.samples import PROJECT


def answer_to(request, region="us-east-1"):
    event = json.loads((PROJECT / f"events/bucket-hook-{request}.json").read_text())
    with cloudformation_inbox() as (url, answers):
        event = CloudFormationCustomResourceEvent(event | {"ResponseURL": url})
        run(event, open_bucket, region)
    [answer] = answers
    return answer


def test_a_bucket_in_another_region_is_refused_with_the_fix():
    boto3.client("s3").create_bucket(Bucket="example-site")
    answer = answer_to("create", region="eu-west-2")
    assert answer["Status"] == "FAILED"
    assert "--region us-east-1" in answer["Reason"]


@pytest.mark.parametrize("request_type", ["create", "update"])
def test_a_missing_bucket_is_still_answered(request_type):
    answer = answer_to(request_type)
    assert answer["Status"] == "FAILED"
    assert "NoSuchBucket" in answer["Reason"]


def test_a_delete_succeeds_even_when_the_bucket_is_gone():
    answer = answer_to("delete")
    assert answer["Status"] == "SUCCESS"
    assert answer["PhysicalResourceId"] == "example-site"
