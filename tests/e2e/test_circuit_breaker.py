"""A blocked FIFO group and a lapsed outage, with the roles that the template grants."""

import json

import pytest
from attrs import evolve

from sluice.aws.dynamodb import DynamoStore
from sluice.aws.sqs import SqsQueue
from sluice.letters import label_of
from sluice.processor.limits.circuit_breaker import FAILURES_TO_NOTIFY
from sluice.processor.state import change_limits
from sluice_cli.local.api import Answer, serving
from tests.support.stacks import admin_inbox, deploy_preset, put_settings, sluice
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def api():
    with serving(lambda call: Answer(500 if b"bad" in call.body else 200)) as api:
        yield api


@pytest.fixture(scope="module")
def stack(emulator, built, api):
    put_settings(emulator, "sluice-api", "processor", url=api.url, rate="50/s", retry_delay="0s")
    overrides = "EnableInvalidator=false", "ProcessorOrder=fifo"
    stack = deploy_preset(emulator, built, "api", "sluice-api", *overrides)
    stack.session.client("lambda").delete_function(FunctionName=stack.output("InspectorName"))
    return stack


def command(*arguments, input=""):
    done = sluice(*arguments, "--config-env", "api", "--json", input=input)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def holds():
    """The command fails for the inspector, which is deleted so that it collects no letter."""
    return json.loads(sluice("status", "--config-env", "api", "--json").stdout)["processor"][
        "holds"
    ]


def test_an_operator_skips_the_job_that_blocks_its_group(stack, api):
    command("send", "--group", "orders", input='1\n"bad"\n2\n3\n')
    eventually(holds, "the open circuit breaker")
    assert [call.body for call in api.accepted()] == [b"1"]
    assert command("skip", "--yes")["failure"] == "HTTP 500"
    eventually(lambda: len(api.accepted()) == 3, "the jobs behind it")
    assert [call.body for call in api.accepted()] == [b"1", b"2", b"3"]
    dead_letters = SqsQueue(stack.session.client("sqs"), stack.output("DeadLetterQueueUrl"))
    [letter] = dead_letters.receive(wait=0, visibility_timeout=600)
    assert label_of(letter).cause.code == "skipped"


def test_the_watchdog_resolves_an_outage_whose_queue_was_purged(stack):
    table = stack.variables_of("Processor")["TABLE_NAME"]
    store, inbox = DynamoStore(stack.session.client("dynamodb"), table), admin_inbox(stack)
    notices = []

    def fast_forward(**fields):
        change_limits(store, lambda old: evolve(old, breaker=evolve(old.breaker, **fields)))

    def has_notice(title):
        notices.extend(each.body for each in inbox.receive(wait=0, visibility_timeout=600))
        return any(title in each for each in notices)

    def watch():
        reply = stack.session.client("lambda").invoke(FunctionName=stack.output("WatchdogName"))
        return list(json.load(reply["Payload"])["queues"].values())

    fast_forward(is_open=True, failures=FAILURES_TO_NOTIFY - 1)
    command("send", "--group", "other", input='"bad"\n')
    eventually(lambda: has_notice("Deliveries have stopped"), "the notice")
    eventually(lambda: watch() == ["held back"], "the watchdog")
    stack.session.client("sqs").purge_queue(QueueUrl=stack.output("JobQueueUrl"))

    def has_lapsed():
        fast_forward(open_until=0.0)
        watch()
        return has_notice("Resolved: Deliveries have stopped")

    eventually(has_lapsed, "the resolution")
    assert holds() == []
