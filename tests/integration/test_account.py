import io
import json
import time
import zipfile
from collections import Counter
from functools import cache
from itertools import pairwise
from types import SimpleNamespace
from typing import get_args

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from botocore.stub import Stubber

from sluice.aws import account as module
from sluice.aws.account import AwsAccount, action_of
from sluice.aws.calls import in_parallel
from sluice.ports import CallFailed, DlqUse, Place
from tests.support.samples import function_arn, queue_arn

DLQ = queue_arn("dlq")
TOPIC = "arn:aws:sns:us-east-1:123456789012:news"
RESIZE = function_arn("resize")
ROLE = "arn:aws:iam::123456789012:role/any"


@pytest.fixture
def client(moto):
    return cache(boto3.Session().client)


@pytest.fixture
def account(client, monkeypatch):
    monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda _: None))
    client("sqs").create_queue(QueueName="dlq")
    return AwsAccount(client)


def found(account, place):
    return [each for each in account.dlq_uses(place) if each]


def add_queue(client, name, dlq=None):
    policy = json.dumps({"deadLetterTargetArn": dlq, "maxReceiveCount": 3})
    client("sqs").create_queue(QueueName=name, Attributes={"RedrivePolicy": policy} if dlq else {})
    return queue_arn(name)


def add_function(client, name, **settings):
    if not client("iam").list_roles()["Roles"]:
        client("iam").create_role(RoleName="any", AssumeRolePolicyDocument="{}")
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("handler.py", "")
    client("lambda").create_function(
        FunctionName=name,
        Runtime="python3.13",
        Role=ROLE,
        Handler="handler.handler",
        Code={"ZipFile": code.getvalue()},
        **settings,
    )


def add_rule(client, name, bus, target):
    events = client("events")
    rule = events.put_rule(Name=name, EventBusName=bus, EventPattern='{"source": ["shop"]}')
    targets = [{"Id": "1", "Arn": target, "DeadLetterConfig": {"Arn": DLQ}}]
    events.put_targets(Rule=name, EventBusName=bus, Targets=[*targets, {"Id": "2", "Arn": TOPIC}])
    return rule["RuleArn"]


def answer(client, operation, reply):
    """Answers in moto's place, unless `reply(request)` is None. A string is an error's code."""

    def remember(params, context, **_):
        context["request"] = dict(params)

    def respond(context, **_):
        if (body := reply(context["request"])) is None:
            return None
        if isinstance(body, str):
            return AWSResponse("", 400, {}, None), {"Error": {"Code": body, "Message": "No."}}
        return AWSResponse("", 200, {}, None), body

    client.meta.events.register(f"before-parameter-build.*.{operation}", remember)
    client.meta.events.register(f"before-call.*.{operation}", respond)


def failures_to(arn):
    return {"DestinationConfig": {"OnFailure": {"Destination": arn}}}


@pytest.mark.parametrize("place", get_args(Place))
def test_a_place_that_names_nothing_still_yields(account, place):
    assert set(account.dlq_uses(place)) == {None}


def test_queues_are_listed_by_prefix(account, client):
    orders = add_queue(client, "orders")
    assert sorted(account.queues()) == [DLQ, orders]
    assert account.queues("ord") == [orders]
    assert account.queues("none") == []


def test_every_page_of_queues_is_read_without_a_call_for_each():
    sqs = boto3.client("sqs", region_name="cn-north-1")
    url = "https://sqs.cn-north-1.amazonaws.com.cn/123456789012/"
    with Stubber(sqs) as stub:
        first = {"MaxResults": 1000}
        stub.add_response("list_queues", {"QueueUrls": [f"{url}a"], "NextToken": "2"}, first)
        stub.add_response("list_queues", {"QueueUrls": [f"{url}b"]}, first | {"NextToken": "2"})
        queues = AwsAccount(lambda _: sqs).queues()
    assert queues == [f"arn:aws-cn:sqs:cn-north-1:123456789012:{name}" for name in "ab"]


@pytest.mark.parametrize(
    ("place", "service", "operation", "sent", "received"),
    [
        ("redrive policy", "sqs", "ListQueues", "NextToken", "NextToken"),
        ("mapping destination", "lambda", "ListEventSourceMappings", "Marker", "NextMarker"),
        ("function DLQ", "lambda", "ListFunctions", "Marker", "NextMarker"),
        ("function destination", "lambda", "ListFunctions", "Marker", "NextMarker"),
        (
            "function destination",
            "lambda",
            "ListFunctionEventInvokeConfigs",
            "Marker",
            "NextMarker",
        ),
        ("rule target", "events", "ListEventBuses", "NextToken", "NextToken"),
        ("rule target", "events", "ListRules", "NextToken", "NextToken"),
        ("rule target", "events", "ListTargetsByRule", "NextToken", "NextToken"),
        ("schedule target", "scheduler", "ListSchedules", "NextToken", "NextToken"),
        ("subscription", "sns", "ListSubscriptions", "NextToken", "NextToken"),
    ],
)
def test_every_listing_goes_on_after_an_empty_page(
    account, client, place, service, operation, sent, received
):
    add_function(client, "resize")
    add_rule(client, "paid", "default", RESIZE)
    tokens = []

    def reply(request):
        tokens.append(request.get(sent))
        return {} if sent in request else {received: "2"}

    answer(client(service), operation, reply)
    assert not [each for each in account.dlq_uses(place) if isinstance(each, CallFailed)]
    assert tokens == [None, "2"]


def test_redrive_policies_are_read_afresh_each_time(account, client):
    assert found(account, "redrive policy") == []
    orders = add_queue(client, "orders", DLQ)
    assert found(account, "redrive policy") == [DlqUse(DLQ, "redrive policy", orders, orders)]


def test_a_mapping_has_no_retry_target(account, client):
    mappings = [
        {"FunctionArn": RESIZE} | each for each in (failures_to(DLQ), failures_to(TOPIC), {})
    ]
    answer(client("lambda"), "ListEventSourceMappings", lambda _: {"EventSourceMappings": mappings})
    assert found(account, "mapping destination") == [DlqUse(DLQ, "mapping destination", RESIZE)]


def test_the_dlq_of_a_published_version_counts_and_a_topic_does_not(account, client):
    functions = [
        {"FunctionArn": f"{RESIZE}:$LATEST", "DeadLetterConfig": {"TargetArn": TOPIC}},
        {"FunctionArn": f"{RESIZE}:1", "DeadLetterConfig": {"TargetArn": DLQ}},
        {"FunctionArn": f"{RESIZE}:2"},
    ]
    versions = {"ALL": {"Functions": functions}}
    answer(client("lambda"), "ListFunctions", lambda request: versions[request["FunctionVersion"]])
    assert found(account, "function DLQ") == [DlqUse(DLQ, "function DLQ", RESIZE, RESIZE)]


def test_destinations_count_for_each_alias_but_only_for_failures(account, client):
    add_function(client, "resize")
    configs = [
        {"FunctionArn": f"{RESIZE}:$LATEST"} | failures_to(DLQ),
        {"FunctionArn": f"{RESIZE}:live"} | failures_to(DLQ),
        {"FunctionArn": f"{RESIZE}:1"} | failures_to(TOPIC),
        {"FunctionArn": f"{RESIZE}:2", "DestinationConfig": {"OnSuccess": {"Destination": DLQ}}},
    ]
    reply = {"FunctionEventInvokeConfigs": configs}
    answer(client("lambda"), "ListFunctionEventInvokeConfigs", lambda _: reply)
    assert found(account, "function destination") == [
        DlqUse(DLQ, "function destination", arn, arn) for arn in (RESIZE, f"{RESIZE}:live")
    ]


def test_the_rules_of_every_bus_are_read(account, client):
    client("events").create_event_bus(Name="shop")
    paid, sent = (
        add_rule(client, "paid", "default", RESIZE),
        add_rule(client, "sent", "shop", TOPIC),
    )
    assert set(found(account, "rule target")) == {
        DlqUse(DLQ, "rule target", paid, RESIZE),
        DlqUse(DLQ, "rule target", sent),
    }


@pytest.mark.parametrize(
    ("code", "errors"), [("AccessDeniedException", 1), ("ResourceNotFoundException", 0)]
)
def test_one_bus_does_not_stop_the_others(account, client, code, errors):
    client("events").create_event_bus(Name="shop")
    add_rule(client, "sent", "shop", RESIZE)
    answer(client("events"), "ListRules", lambda r: code if r["EventBusName"] != "shop" else None)
    assert Counter(map(type, found(account, "rule target"))) == Counter(
        {DlqUse: 1, CallFailed: errors}
    )


def test_a_schedule_in_another_group_is_read(account, client):
    client("scheduler").create_schedule_group(Name="reports")
    arn = client("scheduler").create_schedule(
        Name="nightly",
        GroupName="reports",
        ScheduleExpression="rate(1 day)",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": RESIZE, "RoleArn": ROLE, "DeadLetterConfig": {"Arn": DLQ}},
    )["ScheduleArn"]
    assert found(account, "schedule target") == [DlqUse(DLQ, "schedule target", arn, RESIZE)]


def test_subscriptions_are_read_past_the_first_hundred(account, client):
    sns, orders = client("sns"), add_queue(client, "orders")
    sns.create_topic(Name="news")
    for number in range(100):
        sns.subscribe(TopicArn=TOPIC, Protocol="sqs", Endpoint=queue_arn(f"reader-{number}"))
    policy = {"RedrivePolicy": json.dumps({"deadLetterTargetArn": DLQ})}
    sns.subscribe(TopicArn=TOPIC, Protocol="sqs", Endpoint=orders, Attributes=policy)
    assert found(account, "subscription") == [DlqUse(DLQ, "subscription", TOPIC, orders)]


def test_a_pending_subscription_is_skipped(account, client):
    listed = [{"SubscriptionArn": each} for each in ("PendingConfirmation", "Deleted")]
    answer(client("sns"), "ListSubscriptions", lambda _: {"Subscriptions": listed})
    answer(client("sns"), "GetSubscriptionAttributes", lambda _: "InvalidParameter")
    assert found(account, "subscription") == []


def test_a_queue_that_is_deleted_after_the_listing_is_no_error(account, client):
    add_queue(client, "orders", DLQ)
    uses = account.dlq_uses("redrive policy")
    next(uses)
    client("sqs").delete_queue(QueueUrl=client("sqs").get_queue_url(QueueName="orders")["QueueUrl"])
    assert set(uses) == {None}


def test_a_denied_resource_yields_its_error(account, client):
    orders = add_queue(client, "orders", DLQ)
    denied = {"dlq": "AccessDenied"}
    answer(client("sqs"), "GetQueueAttributes", lambda r: denied.get(r["QueueUrl"].split("/")[-1]))
    error, use = found(account, "redrive policy")
    assert (error.code, action_of(error)) == ("AccessDenied", "sqs:GetQueueAttributes")
    assert use.source == orders


def test_a_denied_listing_raises(account, client):
    answer(client("scheduler"), "ListSchedules", lambda _: "AccessDeniedException")
    with pytest.raises(CallFailed, match="scheduler:ListSchedules"):
        found(account, "schedule target")


def test_nothing_is_read_before_it_is_asked_for(account, client):
    for number in range(25):
        add_queue(client, f"queue-{number}")
    reads = []
    answer(client("sqs"), "GetQueueAttributes", reads.append)
    assert [len(reads) for _ in account.dlq_uses("redrive policy")] == [0, 10, 20, 26]


def test_a_work_queue_has_a_redrive_policy_or_a_mapping(account, client):
    add_function(client, "resize")
    tier = add_queue(client, "tier", DLQ)
    consumed, paused = add_queue(client, "consumed"), add_queue(client, "paused")
    for arn in (consumed, paused):
        client("lambda").create_event_source_mapping(
            FunctionName="resize", EventSourceArn=arn, Enabled=arn == consumed
        )
    assert account.work_queues([tier, consumed, paused, DLQ]) == {tier, consumed, paused}


def test_a_queue_that_cannot_be_found_is_not_declared_idle(account):
    with pytest.raises(CallFailed):
        account.work_queues([queue_arn("hidden")])


def test_threads_together_keep_to_the_rate_of_lambda(account, client, monkeypatch):
    turns = []

    def sleep(seconds):
        time.sleep(seconds)
        turns.append(time.monotonic())

    monkeypatch.setattr(module.time, "sleep", sleep)
    in_parallel(account.work_queues, [[DLQ]] * 6)
    assert len(turns) == 6
    assert all(later - earlier > 1 / 15 for earlier, later in pairwise(turns))
