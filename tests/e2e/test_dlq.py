import json

from sluice.aws.sqs import SqsQueue
from sluice.ports import Attribute, Depth, Outgoing
from sluice_cli.local.api import Answer, serving
from tests.support.stacks import deploy_preset, put_settings, sluice
from tests.support.waiting import eventually

ATTRIBUTES = {"n": Attribute("Number.int", "7"), "b": Attribute("Binary", b"\x00\xff")}


def arn(name):
    return f"arn:aws:sqs:us-east-1:000000000000:{name}"


def make_queue(emulator, name, dlq=None):
    sqs, attributes = emulator.session.client("sqs"), {"FifoQueue": "true"} if "." in name else {}
    if dlq:
        policy = {"deadLetterTargetArn": arn(dlq), "maxReceiveCount": 1}
        attributes["RedrivePolicy"] = json.dumps(policy)
    return SqsQueue(sqs, sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"])


def inspect(stack):
    report = stack.run_round("Inspector")
    return report if report["status"] == "done" else None


def dlq(*arguments, input=""):
    result = sluice("dlq", *arguments, "--config-env", "dlq", input=input)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_peek_needs_no_stack_and_leaves_everything(emulator):
    queue = make_queue(emulator, "anything")
    queue.send_many([Outgoing(json.dumps({"ab"[n % 5 == 0]: n})) for n in range(35)])
    for name in ("anything", queue.url, arn("anything")):
        result = sluice("dlq", "peek", name, "--json")
        assert [group["count"] for group in json.loads(result.stdout)] == [28, 7]
        assert "its receive count goes up" in result.stderr
    assert queue.depth() == Depth(35, 0)


def test_the_preset_samples_collects_retries_and_notifies_a_channel(emulator, built):
    watched, collected = make_queue(emulator, "watched"), make_queue(emulator, "orders-dlq.fifo")
    orders = make_queue(emulator, "orders.fifo", dlq="orders-dlq.fifo")
    sent = [Outgoing('{"id":"x"}', ATTRIBUTES, "ab"[n % 2], str(n)) for n in range(4)]
    orders.send_many(sent)
    watched.send('{"email": "ann@example.com"}', {})

    def fail_everything():
        received = []
        while messages := orders.receive(wait=1, visibility_timeout=60):
            received += messages
            orders.release([each.receipt for each in messages])
        return [(each.body, each.attributes, each.group) for each in received]

    first_pass = fail_everything()
    with serving(lambda _: Answer()) as chat, serving(lambda _: Answer(400)) as broken:
        urls = ",".join(each.url.replace("http", "json") for each in (broken, chat))
        put_settings(emulator, "sluice-dlq", "notifier", urls=urls)
        put_settings(emulator, "sluice-dlq", "inspector", rules="retry source=orders.fifo")
        put_settings(emulator, "sluice-dlq", "inspector", retry_delay="0s", max_retries="2")
        stack = deploy_preset(
            emulator,
            built,
            "dlq",
            "sluice-dlq",
            *("EnableInvalidator=false", "EnableProcessor=false"),
            f"DeadLetterQueueArns={arn('missing')},{arn('watched')}",
            f"CollectedQueueArns={arn('orders-dlq.fifo')}",
            f"RetryTargetArns={arn('orders.fifo')}",
        )
        passes = []
        for _ in range(3):
            report = eventually(lambda: inspect(stack), "a round")
            passes += fail_everything()
        assert list(report["unreadable"]) == [arn("missing")]
        assert report["undeliverable"] == []
        assert passes == first_pass * 2

        def notices():
            return "".join(json.loads(call.body)["message"] for call in chat.calls)

        for words in ("in a sample of 1", "Cannot inspect missing", "Channel 1 of urls", "2 times"):
            eventually(lambda words=words: words in notices(), words)
        assert "example.com" not in notices()
    assert watched.depth() == Depth(1, 0)
    assert collected.depth() == Depth(0, 0)

    [group] = [g for g in json.loads(dlq("list", "--json")) if g["source"] == arn("orders.fifo")]
    assert group["count"] == len(dlq("export", group["id"]).splitlines()) == 4
    assert dlq("retry", group["id"], "--to", "watched") == "Retried 4 letters.\n"
    assert watched.depth().total == 5
