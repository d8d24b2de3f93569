"""The Slack guide's path, from `discover` to a retry, with the inspector's own role."""

import io
import json
import zipfile

from sluice.ports import Outgoing
from sluice_cli.local.api import Answer, serving
from tests.e2e.test_dlq import arn, dlq, inspect, make_queue
from tests.support.stacks import deploy_preset, put_settings
from tests.support.waiting import eventually

CONSUMER = """
def handler(event, context):
    print("Handling", [each["messageId"] for each in event["Records"]])
    raise KeyError("sku")
"""


def add_failing_consumer(session, queue):
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("app.py", CONSUMER)
    trust = {"Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    iam, functions = session.client("iam"), session.client("lambda")

    def policy(statement):
        return json.dumps(
            {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]}
        )

    role = iam.create_role(RoleName="ship", AssumeRolePolicyDocument=policy(trust))["Role"]["Arn"]
    granted = policy({"Action": ["sqs:*", "logs:*"], "Resource": "*"})
    iam.put_role_policy(RoleName="ship", PolicyName="ship", PolicyDocument=granted)
    functions.create_function(
        FunctionName="ship",
        Runtime="python3.11",
        Role=role,
        Handler="app.handler",
        Timeout=1,
        Code={"ZipFile": code.getvalue()},
    )
    session.client("sqs").set_queue_attributes(
        QueueUrl=queue.url, Attributes={"VisibilityTimeout": "2"}
    )
    functions.create_event_source_mapping(FunctionName="ship", EventSourceArn=arn("prod-orders"))


def test_a_pattern_finds_new_queues_and_a_digest_quotes_the_consumers_error(emulator, built):
    dead = make_queue(emulator, "prod-orders-dlq")
    orders = make_queue(emulator, "prod-orders", dlq="prod-orders-dlq")
    add_failing_consumer(emulator.session, orders)
    unnamed = make_queue(emulator, "prod-jobs")
    unnamed.send("work", {})
    orders.send_many([Outgoing(json.dumps({"job": "ship", "order": f"ORD-{n}"})) for n in (7, 8)])
    eventually(lambda: dead.depth().visible == 2, "the redrive")

    [found] = json.loads(dlq("discover", "--json"))["queues"]
    assert (found["arn"], found["depth"]) == (arn("prod-orders-dlq"), 2)
    [without_a_stack] = json.loads(dlq("why", "prod-orders-dlq", "--json"))
    assert without_a_stack["found_by"] == "message id"

    with serving(lambda _: Answer()) as admins, serving(lambda _: Answer()) as shop:
        usual, named = (each.url.replace("http", "json") for each in (admins, shop))
        put_settings(emulator, "sluice-dlq", "notifier", urls=usual, channels=f"shop={named}")
        put_settings(emulator, "sluice-dlq", "inspector", rules="route source=*orders channel=shop")
        stack = deploy_preset(
            emulator,
            built,
            "dlq",
            "sluice-dlq",
            *("EnableInvalidator=false", "EnableProcessor=false"),
            f"CollectedQueueArns={arn('prod-*')}",
            f"RetryTargetArns={arn('prod-*')}",
            "ConsumerLogGroups=/aws/lambda/sh*",
        )
        later = make_queue(emulator, "prod-mail-dlq")
        make_queue(emulator, "prod-mail", dlq="prod-mail-dlq")
        later.send("{}", {})
        report = eventually(lambda: inspect(stack), "a round")

        def text(channel):
            return "".join(json.loads(call.body)["message"] for call in channel.calls)

        eventually(lambda: "KeyError: 'sku'" in text(shop), "the routed digest")
        for words in ("from prod-mail-dlq", "Not collecting prod-jobs"):
            eventually(lambda words=words: words in text(admins), words)
        assert "prod-orders" not in text(admins)
    assert (report["unreadable"], list(report["left_alone"])) == ({}, [arn("prod-jobs")])
    assert [each.receives for each in unnamed.poll(0, 0)] == [1]

    [match] = json.loads(dlq("search", "ord-8", "--json"))
    assert "KeyError: 'sku'" in dlq("why", match["group"])
    assert dlq("retry", match["group"], "--limit", "1") == "Retried 1 letter.\n"

    def came_back():
        inspect(stack)
        return json.loads(dlq("show", match["group"], "--json"))["came_back"] == 1

    eventually(came_back, "the letter to come back")
