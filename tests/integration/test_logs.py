"""The adapter that finds a queue's consumers and searches their logs."""

import io
import json
import time
import zipfile

import boto3
import pytest
from botocore.stub import Stubber

from sluice.aws.logs import AwsLogs
from sluice.inspector.why import Failure, explain
from sluice.ports import CallFailed, Consumer, LogEvent
from tests.support.fake_logs import python_error

GROUP = "/aws/lambda/orders"
FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:orders"


def new_queue(name, **attributes):
    sqs = boto3.client("sqs")
    url = sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
    return sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]["QueueArn"]


def add_function(queue):
    trust = {"Version": "2012-10-17", "Statement": []}
    role = boto3.client("iam").create_role(RoleName="r", AssumeRolePolicyDocument=json.dumps(trust))
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("app.py", "")
    functions = boto3.client("lambda")
    arn = functions.create_function(
        FunctionName="orders",
        Runtime="python3.13",
        Handler="app.handler",
        Role=role["Role"]["Arn"],
        Code={"ZipFile": code.getvalue()},
        Timeout=7,
    )["FunctionArn"]
    functions.create_event_source_mapping(EventSourceArn=queue, FunctionName=arn, Enabled=False)
    return arn


def write(at, **texts_by_stream):
    client = boto3.client("logs")
    client.create_log_group(logGroupName=GROUP)
    for stream, texts in texts_by_stream.items():
        client.create_log_stream(logGroupName=GROUP, logStreamName=stream)
        events = [{"timestamp": (at + n) * 1000, "message": text} for n, text in enumerate(texts)]
        client.put_log_events(logGroupName=GROUP, logStreamName=stream, logEvents=events)


def stubbed(service):
    client = boto3.client(service)
    stubber = Stubber(client)
    stubber.activate()
    return AwsLogs(lambda _: client), stubber


@pytest.fixture
def logs():
    return AwsLogs(boto3.client)


@pytest.fixture
def at():
    return int(time.time()) - 600  # CloudWatch Logs drops events that are too old.


def test_a_disabled_mapping_leads_to_its_function_and_log_group(logs):
    function = add_function(queue := new_queue("orders"))
    assert logs.consumers(queue) == [Consumer(function, GROUP, 7)]
    assert logs.consumers(new_queue("other")) == []


def test_a_function_can_name_its_own_log_group():
    logs, stubber = stubbed("lambda")  # moto does not keep a function's LoggingConfig.
    mappings = {"EventSourceMappings": [{"FunctionArn": FUNCTION}]}
    stubber.add_response("list_event_source_mappings", mappings)
    configuration = {"Timeout": 7, "LoggingConfig": {"LogGroup": "shop"}}
    stubber.add_response("get_function_configuration", configuration)
    assert logs.consumers(new_queue("orders")) == [Consumer(FUNCTION, "shop", 7)]


def test_a_later_page_an_alias_and_a_deleted_function_are_handled():
    logs, stubber = stubbed("lambda")
    alias = f"{FUNCTION}:live"
    mapping = {"FunctionArn": alias, "MaximumBatchingWindowInSeconds": 20}
    for page in {"EventSourceMappings": [], "NextMarker": "2"}, {"EventSourceMappings": [mapping]}:
        stubber.add_response("list_event_source_mappings", page)
    stubber.add_client_error(
        "get_function_configuration",
        "ResourceNotFoundException",
        expected_params={"FunctionName": alias},
    )
    assert logs.consumers(new_queue("orders")) == [Consumer(alias, GROUP, 900, 20)]


def test_the_retry_span_needs_a_queue_with_a_redrive_policy(logs):
    dlq = new_queue("dlq")
    policy = json.dumps({"deadLetterTargetArn": dlq, "maxReceiveCount": "3"})
    assert logs.retry_span(new_queue("a", VisibilityTimeout="40", RedrivePolicy=policy)) == 120
    assert logs.retry_span(dlq) is None
    assert logs.retry_span(f"{dlq}-deleted") is None


def test_events_are_filtered_by_time_term_and_stream(logs, at):
    write(at, a=["id-1 early", "id-1", "ID-1", "id-1 late"], b=["other", "id-1"])
    pages = logs.events(GROUP, at + 1, at + 2, term="id-1", stream="a")
    assert list(pages) == [[LogEvent(at + 1, "a", "id-1")]]


def test_a_missing_log_group_has_no_events(logs, at):
    assert list(logs.events(GROUP, at, at + 1)) == [[]]


def test_the_search_goes_on_after_an_empty_page_and_reports_a_refusal():
    logs, stubber = stubbed("logs")
    stubber.add_response("filter_log_events", {"events": [], "nextToken": "2"})
    stubber.add_client_error("filter_log_events", "AccessDeniedException")
    pages = logs.events(GROUP, 1, 2)
    assert next(pages) == []
    with pytest.raises(CallFailed, match=f"search the log group {GROUP}"):
        next(pages)


@pytest.mark.parametrize(("line", "found_by"), [("Got id-1", "message id"), ("Got one", "time")])
def test_a_letter_is_explained(logs, at, line, found_by):
    add_function(queue := new_queue("orders"))
    write(at, a=[line, python_error("KeyError: 'sku'")])
    found = explain(logs, queue, [Failure("id-1", at, at, at + 300)], time, time.time() + 600)
    assert (found.found_by, found.error) == (found_by, "KeyError: 'sku'")
