"""Sizes that AWS enforces and the emulator does not, with every parameter at its stated limit."""

import json

import pytest

from sluice.aws.arn_lists import expand_lists
from sluice.inspector.scope import Scope
from tests.support.samples import PROJECT
from tests.support.template import ACCOUNT, PARTITION, REGION, RESOURCES, TEMPLATE, resolved

LISTS = ["DeadLetterQueueArns", "CollectedQueueArns", "RetryTargetArns", "WatchedQueueArns"]
LONGEST_STACK_NAME = "s" * 128


def arns(service, start, length):
    """As many as one parameter holds, with names of that length."""
    prefix = f"arn:aws:{service}:{REGION}:{ACCOUNT}:"
    count = (4096 + 1) // (len(prefix) + length + 1)
    return [f"{prefix}{start}{number:0{length - len(start)}}" for number in range(count)]


def full_lists(length):
    return {name: arns("sqs", name[0], length) for name in LISTS}


def largest(length, **changes):
    lists = full_lists(length) | {"KmsKeyArns": arns("kms", "key/", 40)}
    return {name: ",".join(entries) for name, entries in lists.items()} | {
        "AdminEmail": "ops@example.com",
        "AutoScalingGroupName": "g" * 255,
        "EnableDashboard": "true",
        "EnableTracing": "true",
        "InboxPrefix": "p" * 1024,
        "InboxSuffix": "s" * 1024,
        "ProcessorConcurrency": 100,
        "ProcessorOrder": "fifo",
        "ScalerQueueArn": arns("sqs", "", 80)[0],
        "TopicKeyArn": arns("kms", "key/", 40)[0],
        **changes,
    }


EXISTING = {
    "SiteBucket": "b" * 63,
    "SiteBuckets": ",".join(f"b{number:062}" for number in range(14)),
    "InboxBucket": "i" * 63,
    "DistributionIds": ",".join(f"E{number:013}" for number in range(50)),
}
TOPIC = f"arn:{PARTITION}:sns:{REGION}:{ACCOUNT}:{'t' * 256}"
STACKS = {
    "defaults": {},
    "short names": largest(4),
    "patterns": largest(80, CollectedQueueArns=arns("sqs", "*", 80)[0], ConsumerLogGroups="/aws/*"),
    "long names": largest(65, **EXISTING),
    "longest names": largest(80, **EXISTING, InboxTopicArn=TOPIC, ProcessorOrder="any"),
}
RESOLVED = {name: resolved(LONGEST_STACK_NAME, **each) for name, each in STACKS.items()}


@pytest.fixture(params=STACKS)
def stack(request):
    return RESOLVED[request.param]


def of_type(stack, kind):
    return {name: each for name, each in stack.items() if RESOURCES[name]["Type"] == kind}


def size(value):
    """As AWS counts JSON: without white space."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return len(text.encode())


def test_a_functions_variables(stack):
    for name, function in of_type(stack, "AWS::Serverless::Function").items():
        assert size(function.get("Environment", {}).get("Variables", {})) <= 4096, name


def test_a_roles_policies(stack):
    for name, role in of_type(stack, "AWS::IAM::Role").items():
        assert sum(size(each["PolicyDocument"]) for each in role["Policies"]) <= 10240, name
        assert len(role.get("ManagedPolicyArns", [])) <= 10, name


def test_no_statement_is_left_without_a_resource(stack):
    roles, managed = of_type(stack, "AWS::IAM::Role"), of_type(stack, "AWS::IAM::ManagedPolicy")
    for policy in [*managed.values(), *(p for role in roles.values() for p in role["Policies"])]:
        for statement in policy["PolicyDocument"]["Statement"]:
            assert statement["Resource"], statement
            assert all(statement["Resource"]), statement


@pytest.mark.parametrize(
    ("kind", "path", "limit"),
    [
        ("AWS::CloudFront::Distribution", "DistributionConfig.Comment", 128),
        ("AWS::CloudFront::Function", "FunctionCode", 10240),
        ("AWS::CloudFront::Function", "FunctionConfig.Comment", 128),
        ("AWS::CloudFront::Function", "Name", 64),
        ("AWS::CloudFront::OriginAccessControl", "OriginAccessControlConfig.Name", 64),
        ("AWS::CloudWatch::Alarm", "AlarmDescription", 1024),
        ("AWS::CloudWatch::Alarm", "AlarmName", 255),
        ("AWS::CloudWatch::Dashboard", "DashboardName", 255),
        ("AWS::Events::Rule", "EventPattern", 4096),
        ("AWS::IAM::ManagedPolicy", "PolicyDocument", 6144),
        ("AWS::S3::Bucket", "BucketName", 63),
        ("AWS::S3::BucketPolicy", "PolicyDocument", 20480),
        ("AWS::Serverless::Function", "Description", 256),
        ("AWS::Serverless::LayerVersion", "LayerName", 140),
        ("AWS::SQS::QueuePolicy", "PolicyDocument", 8192),
        ("AWS::SSM::Parameter", "Name", 900),
        ("AWS::SSM::Parameter", "Value", 4096),
    ],
)
def test_the_size_of_a_property(kind, path, limit):
    sizes = []
    for found in RESOLVED.values():
        for value in of_type(found, kind).values():
            for step in path.split("."):
                value = value.get(step, "")
            sizes.append(size(value))
    assert 0 < max(sizes) <= limit


def test_an_alarm_looks_back_a_day_at_most(stack):
    for name, alarm in of_type(stack, "AWS::CloudWatch::Alarm").items():
        assert alarm["Period"] * alarm["EvaluationPeriods"] <= 86400, name


def test_a_hook_has_timed_out_before_cloudformation_stops_waiting():
    for each in RESOURCES.values():
        if each["Type"].startswith("Custom::"):
            hook = RESOURCES[each["Properties"]["ServiceToken"]["Fn::GetAtt"][0]]
            assert hook["Properties"]["Timeout"] < each["Properties"]["ServiceTimeout"] <= 3600


def test_the_template_itself():
    assert (PROJECT / "template.yaml").stat().st_size <= 1_000_000  # When it goes through S3.
    assert size(TEMPLATE["Description"]) <= 1024
    assert max(len(TEMPLATE["Parameters"]), len(TEMPLATE["Outputs"])) <= 200
    assert len(RESOURCES) <= 250  # Of 500, as SAM adds some for each event.


def variables_of(stack, function):
    stored = {p["Name"]: p["Value"] for p in of_type(stack, "AWS::SSM::Parameter").values()}
    found = stack[function]["Environment"]["Variables"]
    return found | expand_lists(found, stored.get)


def test_full_lists_reach_their_functions_whole():
    stack, lists = resolved(**largest(65)), full_lists(65)
    scope = Scope.from_variables(variables_of(stack, "Inspector").get)
    assert {len(entries) for entries in lists.values()} == {38}
    assert list(scope.sampled) == lists["DeadLetterQueueArns"]
    assert list(scope.collected[2:]) == lists["CollectedQueueArns"]  # After Sluice's own.
    assert list(scope.other_targets) == lists["RetryTargetArns"]
    watched = variables_of(stack, "Watchdog")["WATCHED_QUEUE_ARNS"]
    assert watched.split(",") == lists["WatchedQueueArns"]


def test_the_stated_number_of_log_groups_fits_and_reaches_the_inspector():
    names = [f"/aws/lambda/{number:064}" for number in range(25)]
    stack = resolved(LONGEST_STACK_NAME, ConsumerLogGroups=",".join(names))
    assert size(stack["ConsumerLogsPolicy"]["PolicyDocument"]) <= 6144
    assert variables_of(stack, "Inspector")["LOG_GROUP_LIST"].split(",") == names
