"""Batches and transactions that leave entries undone. moto never gives these by itself."""

import time
from collections import Counter

import boto3
import pytest
from botocore.stub import Stubber

from sluice.aws.dynamodb import DynamoIndex, DynamoStore
from sluice.aws.sqs import SqsQueue
from sluice.ports import Attribute, CallFailed, Conflict, Outgoing, Write

URL = "https://sqs.example/queue"


def deletion(stub, receipts, failed):
    entries = [{"Id": str(n), "ReceiptHandle": each} for n, each in enumerate(receipts)]
    failures = [{"Id": id_, "SenderFault": False, "Code": "InternalError"} for id_ in failed]
    reply = {"Successful": [], "Failed": failures}
    stub.add_response("delete_message_batch", reply, {"QueueUrl": URL, "Entries": entries})


def test_only_the_failed_entry_is_tried_again():
    with Stubber(boto3.client("sqs")) as stub:
        deletion(stub, ["a", "b"], failed=["1"])
        deletion(stub, ["b"], failed=[])
        SqsQueue(stub.client, URL).delete(["a", "b"])
        stub.assert_no_pending_responses()


def test_an_entry_that_keeps_failing_is_an_error():
    with Stubber(boto3.client("sqs")) as stub:
        for _ in range(3):
            deletion(stub, ["a"], failed=["0"])
        with pytest.raises(CallFailed, match="InternalError"):
            SqsQueue(stub.client, URL).delete(["a"])


def test_unprocessed_keys_are_read_again():
    key = {"pk": {"S": "a"}}
    with Stubber(boto3.client("dynamodb")) as stub:
        left_over = {"Responses": {}, "UnprocessedKeys": {"table": {"Keys": [key]}}}
        stub.add_response("batch_get_item", left_over)
        stub.add_response("batch_get_item", {"Responses": {"table": [key | {"text": {"S": "1"}}]}})
        assert DynamoStore(stub.client, "table").load_many(["a"]) == {"a": "1"}


class FifoService:
    """As SQS does, it accepts the entries after one that fails, and drops a repeated id."""

    def __init__(self, **failures):
        self.failures, self.accepted, self.calls = Counter(failures), {}, 0
        self.queue = SqsQueue(self, f"{URL}.fifo")

    def send_message_batch(self, **request):
        assert 1 <= len(request["Entries"]) <= 10
        self.calls, failed = self.calls + 1, []
        for entry in request["Entries"]:
            if self.failures[entry["MessageBody"]]:
                self.failures[entry["MessageBody"]] -= 1
                failed.append({"Id": entry["Id"], "SenderFault": False, "Code": "InternalError"})
            else:
                self.accepted.setdefault(entry["MessageDeduplicationId"], entry["MessageBody"])
        return {"Failed": failed}

    def send(self, bodies):
        """The first letter of a body names its group."""
        self.queue.send_many([Outgoing(body, {}, body[0], body) for body in bodies])

    def group(self, name):
        return [body for body in self.accepted.values() if body[0] == name]


@pytest.mark.parametrize("times", [1, 2])
def test_a_fifo_group_arrives_in_order_whichever_entry_fails(times):
    bodies = [f"{group}{number}" for number, group in enumerate("aaaabacbbaaaaaaaaaacb")]
    for failing in bodies:
        service = FifoService(**{failing: times})
        service.send(bodies)
        for name in "abc":
            assert service.group(name) == [body for body in bodies if body[0] == name]


def test_nothing_overtakes_a_fifo_entry_that_keeps_failing():
    service, bodies = FifoService(a2=3), ["a1", "a2", "a3", "a4"]
    with pytest.raises(CallFailed, match="InternalError"):
        service.send(bodies)
    assert service.group("a") == ["a1"]
    service.send(bodies)
    assert service.group("a") == bodies


def test_different_fifo_groups_share_a_call():
    service = FifoService()
    service.send([f"{group}{number}" for group in "abcdefghij" for number in range(3)])
    assert service.calls == 3
    assert len(service.accepted) == 30


def refused_release(stub, *codes):
    failed = [{"Id": str(n), "SenderFault": True, "Code": code} for n, code in enumerate(codes)]
    stub.add_response("change_message_visibility_batch", {"Successful": [], "Failed": failed})


@pytest.mark.parametrize(
    "code",
    [
        "ReceiptHandleIsInvalid",
        "InvalidParameterValue",
        "MessageNotInflight",
        "AWS.SimpleQueueService.MessageNotInflight",
    ],
)
def test_a_message_that_is_gone_needs_no_release_and_hides_no_other_failure(code):
    with Stubber(boto3.client("sqs")) as stub:
        refused_release(stub, code)
        SqsQueue(stub.client, URL).release(["gone"])
        refused_release(stub, code, "InternalError")
        refused_release(stub, "InternalError")
        refused_release(stub, "InternalError")
        with pytest.raises(CallFailed, match=r"1 messages.*InternalError"):
            SqsQueue(stub.client, URL).release(["gone", "there"])


def test_a_purged_queue_needs_no_release():
    sqs = boto3.client("sqs")
    queue = SqsQueue(sqs, sqs.create_queue(QueueName="dlq")["QueueUrl"])
    queue.send("a", {})
    [message] = queue.receive(wait=0, visibility_timeout=60)
    sqs.purge_queue(QueueUrl=queue.url)
    queue.release([message.receipt])
    assert queue.depth().total == 0


class Backlog:
    """Ten small messages, and then large ones without end. Each poll takes a moment."""

    def __init__(self, large):
        self._first, self._large = [{"Body": "small"}], large

    def receive_message(self, **request):
        content = self._first.pop() if self._first else self._large
        time.sleep(0.02)
        message = {"MessageId": "id", "ReceiptHandle": "r", "Attributes": {"SentTimestamp": "0"}}
        return {"Messages": [message | content] * request["MaxNumberOfMessages"]}


@pytest.mark.parametrize(
    ("body", "attribute"),
    [("я" * 500_000, "x"), ("😀" * 250_000, "x"), ("x", "я" * 500_000), ("x", b"x" * 10**6)],
    ids=["Cyrillic", "emoji", "text attribute", "binary attribute"],
)
def test_one_receive_is_bounded_by_bytes(body, attribute):
    type_ = "String" if isinstance(attribute, str) else "Binary"
    large = {
        "Body": body,
        "MessageAttributes": {"a": {"DataType": type_, f"{type_}Value": attribute}},
    }
    messages = SqsQueue(Backlog(large), URL).receive(wait=0, visibility_timeout=60)
    assert 20 <= len(messages) <= 100
    assert messages[-1].attributes == {"a": Attribute(type_, attribute)}


def cancelled(stub, *codes):
    stub.add_client_error(
        "transact_write_items",
        "TransactionCanceledException",
        modeled_fields={"CancellationReasons": [{"Code": code} for code in codes]},
    )


def commit(stub):
    return DynamoIndex(stub.client, "table").commit("a|1", None, {"a|1": Write("x"), "a|2": None})


@pytest.mark.parametrize("code", ["ThrottlingError", "ProvisionedThroughputExceeded"])
def test_a_throttled_transaction_is_tried_again_after_growing_waits(code, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with Stubber(boto3.client("dynamodb")) as stub:
        for _ in range(3):
            cancelled(stub, "None", code)
        stub.add_response("transact_write_items", {})
        assert commit(stub)
        assert len(waits) == 3
        assert sorted(waits) == waits
        for _ in range(8):
            cancelled(stub, code, "None")
        with pytest.raises(CallFailed, match="TransactionCanceled"):
            commit(stub)
        stub.assert_no_pending_responses()


@pytest.mark.parametrize(
    ("code", "error"), [("ConditionalCheckFailed", Conflict), ("ValidationError", CallFailed)]
)
def test_a_transaction_that_waiting_cannot_help_is_not_repeated(code, error):
    with Stubber(boto3.client("dynamodb")) as stub:
        cancelled(stub, code, "ThrottlingError")
        with pytest.raises(error, match=r"Another run|TransactionCanceled"):
            commit(stub)
