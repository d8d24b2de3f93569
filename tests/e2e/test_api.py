import json

import pytest

from sluice.aws.sqs import SqsQueue
from sluice.letters import label_of
from sluice.ports import Attribute, Depth
from sluice_cli.local import sam
from sluice_cli.local.api import Answer, serving
from tests.support.stacks import admin_inbox, deploy_preset, put_settings, sluice
from tests.support.waiting import eventually


@pytest.fixture
def api():
    def decide(call):
        return Answer(422, body=b"No such order") if b"bad" in call.body else Answer(takes=0.1)

    with serving(decide) as api:
        yield api


def queue_of(stack, output):
    return SqsQueue(stack.session.client("sqs"), stack.output(output))


def settle(stack, api, accepted):
    eventually(lambda: len(api.accepted()) >= accepted, "the deliveries")
    eventually(lambda: queue_of(stack, "JobQueueUrl").depth() == Depth(0, 0), "the queue")
    assert len(api.accepted()) == accepted
    assert not any(call.others_in_flight for call in api.calls)
    return queue_of(stack, "DeadLetterQueueUrl").receive(wait=0, visibility_timeout=600)


def test_the_preset_delivers_jobs_and_each_version_and_keeps_its_queue(emulator, built, api):
    put_settings(emulator, "sluice-api", "processor", url=api.url, rate="50/s")
    emulator.session.client("ssm").put_parameter(
        Name="/sluice/sluice-api/processor/auth", Value="bearer t0ken", Type="SecureString"
    )
    stack = deploy_preset(emulator, built, "api", "sluice-api")
    stack.session.client("lambda").delete_function(FunctionName=stack.output("InspectorName"))
    assert "ChangeQueueUrl" not in stack.outputs
    s3, inbox = stack.session.client("s3"), stack.output("InboxBucketName")
    for content in (b"first", b"second"):
        s3.put_object(Bucket=inbox, Key="a b+é.txt", Body=content)
    lines = "".join(f'{{"n": {number}}}\r\n' for number in range(25))
    refused = sluice("send", "--config-env", "api", input=lines + "oops\n")
    assert refused.returncode == 1
    assert "line 26" in refused.stderr
    sent = sluice("send", "--config-env", "api", "--json", input=lines)
    assert json.loads(sent.stdout) == {"sent": 25}
    ten = {name: Attribute("Binary", b"\xff") for name in "abcdefghij"}
    queue_of(stack, "JobQueueUrl").send('"bad"', ten)

    [letter] = settle(stack, api, 27)
    assert {b"first", b"second", b'{"n": 24}'} <= {call.body for call in api.calls}
    assert {call.headers["Authorization"] for call in api.calls} == {"Bearer t0ken"}
    label = label_of(letter)
    assert letter.body == '"bad"'
    assert label.cause.detail == "HTTP 422: No such order"
    bucket, key = label.stored_at.removeprefix("s3://").split("/", 1)
    stored = json.load(s3.get_object(Bucket=bucket, Key=key)["Body"])
    assert stored["attributes"]["j"] == {"type": "Binary", "base64": "/w=="}

    cloudformation = stack.session.client("cloudformation")
    cloudformation.delete_stack(StackName=stack.name)
    cloudformation.get_waiter("stack_delete_complete").wait(
        StackName=stack.name, WaiterConfig={"Delay": 1}
    )
    assert queue_of(stack, "JobQueueUrl").depth() == Depth(0, 0)
    assert s3.list_objects_v2(Bucket=inbox)["KeyCount"] == 1


def test_rows_from_an_existing_bucket_arrive_in_order(emulator, built, api):
    s3 = emulator.session.client("s3")
    s3.create_bucket(Bucket="theirs")
    put_settings(emulator, "rows", "processor", url=api.url, rate="50/s", payload="rows")
    overrides = ["EnableInvalidator=false", "ProcessorOrder=fifo", "ReserveConcurrency=false"]
    overrides += ["EnableInspector=false"]  # It would collect the letters.
    overrides += ["InboxBucket=theirs", "InboxPrefix=in/", "InboxSuffix=.csv"]
    stack = sam.deploy(emulator, built, "rows", "--parameter-overrides", *overrides)
    files = {"out/a.csv": [0], "in/a.txt": [0], "in/a.csv": [*range(12), "bad"], "in/b.csv": [12]}
    for key, numbers in files.items():
        text = "n;m\r\n" + "".join(f"{number};x\r\n" for number in numbers)
        s3.put_object(Bucket="theirs", Key=key, Body=text.encode("utf-8-sig"))
    eventually(lambda: len(api.accepted()) == 13, "the rows")
    assert sluice("send", "--stack", "rows", input='{"n": 13}\n' * 2).stdout == "Sent 2 jobs.\n"

    [letter] = settle(stack, api, 15)
    assert [int(json.loads(call.body)["n"]) for call in api.accepted()] == [*range(14), 13]
    later, first = json.loads(sluice("upload", "list", "--stack", "rows", "--json").stdout)
    assert (first["delivered"], first["failed"], later["delivered"]) == (12, 1, 1)
    assert first["id"] in label_of(letter).group
    assert sluice("skip", "--stack", "rows").stdout == "No job is holding up a message group.\n"


def test_uploads_through_a_topic_wait_for_their_settings(emulator, built, api):
    s3, sns = emulator.session.client("s3"), emulator.session.client("sns")
    s3.create_bucket(Bucket="fanned-out")
    topic = sns.create_topic(Name="uploads")["TopicArn"]
    rule = {"TopicArn": topic, "Events": ["s3:ObjectCreated:*"]}
    s3.put_bucket_notification_configuration(
        Bucket="fanned-out", NotificationConfiguration={"TopicConfigurations": [rule]}
    )
    overrides = ["EnableInvalidator=false", "InboxBucket=fanned-out", f"InboxTopicArn={topic}"]
    stack = sam.deploy(emulator, built, "topic", "--parameter-overrides", *overrides)
    admins = admin_inbox(stack)

    s3.put_object(Bucket="fanned-out", Key="a b.txt", Body=b"one")
    [notice] = eventually(lambda: admins.receive(wait=1, visibility_timeout=600), "a notice")
    assert "/sluice/topic/processor/rate is not set" in notice.body
    put_settings(emulator, "topic", "processor", url=api.url, rate="1/s")
    assert settle(stack, api, 1) == []
