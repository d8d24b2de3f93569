import json
import shlex
from types import SimpleNamespace

import boto3
import pytest
from botocore.client import BaseClient
from botocore.exceptions import ClientError, EndpointConnectionError, NoCredentialsError
from samcli.cli.types import CfnParameterOverridesType
from typer import Typer
from typer.testing import CliRunner

from sluice import arns
from sluice.aws import account
from sluice.ports import DlqUse, SluiceError
from sluice_cli.commands.dlq_discover import discover
from sluice_cli.services.dead_letters.discover import DeadLetterQueue, Discovery
from sluice_cli.services.dead_letters.suggestions import for_collecting, for_sampling
from tests.support.locked_moto import locked_moto
from tests.support.samples import function_arn, queue_arn

KEY = "arn:aws:kms:us-east-1:123456789012:key/"
UNREACHABLE = EndpointConnectionError(endpoint_url="http://127.0.0.1:1")


@pytest.fixture
def replies(monkeypatch, tmp_path):
    """Replaces moto's replies, by operation or service: with an error, or a request's function."""
    replies, call = {}, BaseClient._make_api_call

    def stand_in(client, operation, request):
        reply = replies.get(operation) or replies.get(client.meta.service_model.service_name)
        if isinstance(reply, Exception):
            raise reply
        return reply(request) if reply else call(client, operation, request)

    monkeypatch.delenv("AWS_ENDPOINT_URL")  # moto answers only for AWS's own host names.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(account, "time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(BaseClient, "_make_api_call", stand_in)
    with locked_moto(config={"core": {"reset_boto3_session": False}}):
        yield replies


@pytest.fixture
def orders(replies):
    url = add_queue("orders-dlq", MessageRetentionPeriod="1209600")
    boto3.client("sqs").send_message(QueueUrl=url, MessageBody="{}")
    add_queue("orders", dlq="orders-dlq")


def add_queue(name, dlq=None, tags=None, **attributes):
    if dlq:
        policy = {"deadLetterTargetArn": queue_arn(dlq), "maxReceiveCount": 3}
        attributes["RedrivePolicy"] = json.dumps(policy)
    sqs = boto3.client("sqs")
    return sqs.create_queue(QueueName=name, Attributes=attributes, tags=tags or {})["QueueUrl"]


def add_rule(dlq, target=None):
    events = boto3.client("events")
    events.put_rule(Name="paid", EventPattern='{"source": ["shop"]}')
    entry = {"Id": "1", "Arn": target or function_arn("bill"), "DeadLetterConfig": {"Arn": dlq}}
    events.put_targets(Rule="paid", Targets=[entry])


def refusal(code="AccessDeniedException"):
    return ClientError({"Error": {"Code": code, "Message": "No."}}, "Call")


def run(*arguments):
    app = Typer()
    app.command()(discover)
    return CliRunner().invoke(app, arguments)


def document(*arguments):
    result = run("--json", *arguments)
    assert result.exit_code == 0, result.exception
    return json.loads(result.stdout)


def statuses(found):
    return {queue["name"]: queue["status"] for queue in found["queues"]}


def parameters(found, kind):
    return found["suggestions"][kind]["parameters"]


def test_a_queue_is_shown_with_its_source_depth_and_retention(orders):
    result = run()
    assert result.stdout.startswith(
        "Account 123456789012, us-east-1\n\n"
        "orders-dlq  1 message, kept for 14 days\n"
        "  from orders (redrive policy)\n\n"
        "Found 1 dead-letter queue.\n"
    )
    assert "Warning" not in result.stderr


def test_sam_reads_the_printed_commands(orders):
    lines = run().stdout.replace("\\\n", "").splitlines()
    commands = [shlex.split(line) for line in lines if "sam deploy" in line]
    start = shlex.split("sam deploy --config-env dlq --region us-east-1 --parameter-overrides")
    assert [words[:7] for words in commands] == [start, start]
    sample, collect = (CfnParameterOverridesType().convert(w[7:], None, None) for w in commands)
    off = {"EnableInvalidator": "false", "EnableProcessor": "false"}
    assert sample == off | {"DeadLetterQueueArns": queue_arn("orders-dlq")}
    assert collect == off | {
        "DeadLetterQueueArns": "",
        "CollectedQueueArns": queue_arn("orders-dlq"),
        "RetryTargetArns": queue_arn("orders"),
    }
    assert [shlex.split(e["command"]) for e in document()["suggestions"].values()] == commands


def test_json_gives_every_source_of_a_queue(orders):
    add_rule(queue_arn("orders-dlq"))
    rule = "arn:aws:events:us-east-1:123456789012:rule/paid"
    source = queue_arn("orders")
    assert document()["queues"] == [
        {
            "name": "orders-dlq",
            "arn": queue_arn("orders-dlq"),
            "status": "ok",
            "depth": 1,
            "retention_seconds": 1209600,
            "sources": [
                {"place": "redrive policy", "arn": source, "retry_target": source},
                {"place": "rule target", "arn": rule, "retry_target": function_arn("bill")},
            ],
        }
    ]


def test_an_empty_region_gets_no_command(orders):
    assert run("--region", "eu-west-1").stdout == (
        "Account 123456789012, eu-west-1\n\nFound 0 dead-letter queues.\n"
    )
    assert document("--region", "eu-west-1")["suggestions"] == {"sample": None, "collect": None}


def test_a_later_page_is_read_and_versions_count_once(orders, replies):
    dlq = {"DeadLetterConfig": {"TargetArn": queue_arn("orders-dlq")}}
    versions = [
        {"FunctionName": "bill", "FunctionArn": function_arn(f"bill:{n}")} | dlq for n in (1, 2)
    ]
    replies["ListFunctions"] = lambda r: (
        {"Functions": versions} if "Marker" in r else {"NextMarker": "2"}
    )
    assert run().stdout.count("from bill (function DLQ)") == 1


@pytest.mark.parametrize(
    ("service", "code", "name", "action"),
    [
        ("events", "AccessDeniedException", "EventBridge", "events:ListEventBuses"),
        ("scheduler", "AccessDeniedException", "EventBridge Scheduler", "scheduler:ListSchedules"),
        ("sns", "AuthorizationError", "SNS", "sns:ListSubscriptions"),
    ],
)
def test_a_denied_service_is_a_warning(orders, replies, service, code, name, action):
    replies[service] = refusal(code)
    result = run()
    assert result.exit_code == 0
    assert f"Warning: {name} denied access. You need the permission {action}." in result.stderr
    assert "may be incomplete" in result.stdout
    found = document()
    [warning] = found["warnings"]
    assert (warning["service"], warning["action"], warning["denied"]) == (service, action, True)
    assert statuses(found) == {"orders-dlq": "ok"}


def test_unreachable_services_are_not_blamed_on_permissions(orders, replies):
    replies |= {"scheduler": UNREACHABLE, "sts": UNREACHABLE}
    result = run()
    assert result.stdout.startswith("Account 123456789012")
    assert "A call to EventBridge Scheduler failed" in result.stderr
    assert "permission" not in result.stderr


@pytest.mark.parametrize("denied", ["lambda", "ListQueueTags"])
def test_a_queue_that_cannot_be_checked_is_never_collected(orders, replies, denied):
    replies[denied] = refusal()
    found = document()
    assert statuses(found) == {"orders-dlq": "unchecked"}
    assert parameters(found, "sample") == {"DeadLetterQueueArns": [queue_arn("orders-dlq")]}
    assert found["suggestions"]["collect"] is None


@pytest.mark.parametrize("code", ["AccessDenied", "AWS.SimpleQueueService.NonExistentQueue"])
def test_a_listed_queue_that_cannot_be_read_is_not_called_deleted(orders, replies, code):
    replies["GetQueueUrl"] = refusal(code)
    found = document()
    assert statuses(found) == {"orders-dlq": "unreadable"}
    assert [each["action"] for each in found["warnings"]] == ["sqs:GetQueueUrl"]


def test_the_other_places_are_read_without_sqs(orders, replies):
    add_rule(queue_arn("orders-dlq"))
    replies["sqs"] = refusal("AccessDenied")
    assert "orders-dlq  (unreadable)\n  from paid (rule target)" in run().stdout


def test_it_fails_if_nothing_can_be_read(replies):
    replies |= dict.fromkeys(["sqs", "lambda", "events", "scheduler", "sns"], refusal())
    result = run("--json")
    assert isinstance(result.exception, SluiceError)
    assert "Nothing could be read in us-east-1" in str(result.exception)
    assert result.stdout == ""


def test_it_fails_without_credentials(replies):
    replies["sts"] = NoCredentialsError()
    assert str(run().exception) == "Could not find your AWS account: Unable to locate credentials"


def test_it_fails_without_a_region(replies, monkeypatch):
    monkeypatch.setattr(boto3.Session, "region_name", None)
    assert str(run().exception) == "No AWS region is set. Give --region."


@pytest.mark.parametrize(
    ("arn", "status"),
    [
        (queue_arn("gone"), "deleted"),
        ("arn:aws:sqs:us-east-1:210987654321:gone", "other account"),
        ("arn:aws:sqs:eu-west-1:123456789012:gone", "other region"),
    ],
)
def test_a_queue_that_is_not_here_is_listed_but_not_suggested(orders, arn, status):
    add_rule(arn)
    found = document()
    assert statuses(found) == {"gone": status, "orders-dlq": "ok"}
    assert "gone" not in json.dumps(found["suggestions"])
    assert found["warnings"] == []
    assert f"gone  ({status})" in run().stdout


def test_work_queues_and_the_queues_of_sluice_are_not_suggested(orders):
    add_queue("tier", dlq="orders-dlq")
    add_queue("mail", dlq="tier")
    add_queue("own", tags={"sluice:part": "shared"})
    add_queue("jobs", dlq="own")
    found = document()
    assert statuses(found) == {"orders-dlq": "ok", "own": "sluice", "tier": "work queue"}
    assert parameters(found, "sample")["DeadLetterQueueArns"] == [queue_arn("orders-dlq")]
    assert parameters(found, "collect")["CollectedQueueArns"] == [queue_arn("orders-dlq")]
    assert "it is also a work queue" in run().stdout


def test_a_name_alone_is_only_a_hint(orders):
    for name in ("billing_error", "error", "old-DLQ", "terror", "error-reports"):
        add_queue(name)
    found = document()
    assert found["lookalikes"] == [queue_arn(n) for n in ("billing_error", "error", "old-DLQ")]
    assert list(statuses(found)) == ["orders-dlq"]
    assert "  billing_error, error, old-DLQ\n" in run().stdout


def test_customer_keys_are_suggested_and_an_alias_is_explained(replies):
    add_queue("a-dlq", KmsMasterKeyId=f"{KEY}a")
    add_queue("a", dlq="a-dlq", KmsMasterKeyId="source")
    add_queue("b-dlq", KmsMasterKeyId="alias/shop")
    add_queue("b", dlq="b-dlq", KmsMasterKeyId="alias/aws/sqs")
    add_queue("c", KmsMasterKeyId="target")
    add_rule(queue_arn("a-dlq"), queue_arn("c"))
    found = document()
    assert parameters(found, "sample")["KmsKeyArns"] == [f"{KEY}a", f"{KEY}source"]
    assert parameters(found, "collect")["KmsKeyArns"] == [f"{KEY}a", f"{KEY}source", f"{KEY}target"]
    [note] = found["suggestions"]["sample"]["notes"]
    assert "aws kms describe-key --key-id alias/shop" in note


def test_a_target_in_another_region_is_left_out(orders):
    add_rule(queue_arn("orders-dlq"), far := "arn:aws:sqs:eu-west-1:123456789012:far")
    collect = document()["suggestions"]["collect"]
    assert collect["parameters"]["RetryTargetArns"] == [queue_arn("orders")]
    assert far in collect["notes"][0]


def test_patterns_are_quoted_and_the_targets_that_do_not_fit_are_named(replies):
    names = [f"{'long' * 17}-{number:02}" for number in range(40)]
    for name in names:
        add_queue(f"{name}-dlq")
        add_queue(name, dlq=f"{name}-dlq")
    output = run().stdout
    pattern = queue_arn(f"{'long' * 17}-*-dlq")
    assert f"'CollectedQueueArns={pattern}'" in output
    assert "The patterns match no other queue today" in output
    assert f"RetryTargetArns is full at 4,096 bytes, and leaves out 2: {names[38]}, " in output


def discovery(names, others=(), *, is_listed=True):
    dlqs = []
    for name in names:
        use = DlqUse(queue_arn(name), "function DLQ", function_arn(name), function_arn(name))
        dlqs.append(DeadLetterQueue(use.queue, [use], "ok", 0, 60))
    all_queues = [queue_arn(name) for name in (*names, *others)] if is_listed else None
    return Discovery("123456789012", "us-east-1", dlqs, all_queues, [], {}, [])


@pytest.mark.parametrize(
    ("dlq", "other"),
    [
        ("team{}-dlq", "team{}"),
        ("dlq_{}.fifo", "work_{}.fifo"),
        ("App{0}-OrdersDLQ{0}A-X{0}", "App{0}-Orders{0}A-X{0}"),
        ("shop-{}-dlq", "mail-{}-dlq"),
    ],
)
def test_patterns_cover_the_queues_and_no_others(dlq, other):
    names, others = ([each.format(n) for n in range(500)] for each in (dlq, other))
    suggestion = for_collecting(discovery(names, others))
    entries = suggestion.parameters["CollectedQueueArns"]
    assert len(",".join(entries)) <= 4096
    assert [n for n in names + others if arns.is_listed(queue_arn(n), entries)] == names
    targets = suggestion.parameters["RetryTargetArns"] + suggestion.too_many["RetryTargetArns"]
    assert targets == sorted(map(function_arn, names))


@pytest.mark.parametrize(("extra", "has_patterns"), [(0, False), (1, True)])
def test_exact_arns_are_kept_to_the_last_byte(extra, has_patterns):
    names = [f"{number:02}-dlq-".ljust(64, "x") for number in range(40)]
    names.append("z" * (4096 - 40 * 100 - len(queue_arn("")) + extra))
    assert for_sampling(discovery(names)).has_patterns == has_patterns


@pytest.mark.parametrize("is_listed", [True, False])
def test_queues_that_no_safe_pattern_covers_are_reported(is_listed):
    names, others = ([f"queue-{n}" for n in range(start, 400, 2)] for start in (0, 1))
    suggestion = for_sampling(discovery(names, others, is_listed=is_listed))
    entries = suggestion.parameters["DeadLetterQueueArns"]
    assert len(",".join(entries)) <= 4096
    assert sorted(entries + suggestion.too_many["DeadLetterQueueArns"]) == sorted(
        map(queue_arn, names)
    )
