"""What a letter's own content says about it, from the queue to the group."""

import json

import pytest
from attrs import evolve

from sluice.inspector.interpret import interpret
from sluice.inspector.rules import RULES
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import celery, encoded, message, nservicebus, with_trace
from tests.support.samples import destination_letter, queue_arn, texts

DLQ = queue_arn("dlq")
PIPE = "arn:aws:pipes:us-east-1:123456789012:pipe/changes"
MT_BODY = json.dumps({"messageType": ["urn:message:Sales:PlaceOrder"], "message": {"order": 1}})


def fault(kind, error):
    return {"MT-Fault-ExceptionType": kind, "MT-Fault-Message": error}


def test_masstransit_gets_a_group_for_each_cause_and_a_retry_on_its_input_queue():
    rig = InspectorRig(retry_delay="0s")
    rig.scope = evolve(rig.scope, collected=(queue_arn("orders_error"),))
    queue = rig.add_queue("orders_error")
    for number in range(2):
        queue.put(MT_BODY, texts(**fault("System.ArgumentException", f"No customer {number}")))
    queue.put(MT_BODY, late := texts(**fault("System.TimeoutException", "Too slow")))
    rig.round()
    [group] = rig.groups
    assert (group.count, group.cause) == (2, "System.ArgumentException: No customer 0")
    assert (group.sample, group.signature.source) == ('{"order": 1}', rig.source_arn)
    assert [(each.body, each.attributes) for each in rig.returned] == [(MT_BODY, late)]


def test_masstransit_names_its_input_queue_and_may_keep_its_fault_in_the_body():
    headers = fault("Oops", "No") | {"MT-Fault-InputAddress": "amazonsqs://eu/billing?durable=true"}
    envelope = interpret(message(json.dumps({"headers": headers})), DLQ).envelope
    assert (envelope.cause, envelope.target) == ("Oops: No", queue_arn("billing"))


def test_nservicebus_gets_a_group_for_each_cause_in_either_of_its_forms():
    rig = InspectorRig()
    rig.dlq.put(nservicebus("System.FormatException", "Bad date"))
    rig.dlq.put(wrapped := nservicebus("System.ArgumentException", "No customer 1"))
    headers = {"NServiceBus.AmazonSQS.Headers": json.dumps(json.loads(wrapped)["Headers"])}
    rig.dlq.put('{"Order": 2}', texts(**headers))
    rig.round()
    assert rig.counts == [2, 1]
    assert {(each.sample, each.signature.source) for each in rig.groups} == {
        ('{"Order": 1}', rig.source_arn)
    }


def test_nservicebus_runs_out_of_retries_although_each_failure_changes_the_body():
    rig = InspectorRig(retry_delay="0s")
    for number in range(8):
        if number == len(rig.returned):
            at = {"NServiceBus.TimeOfFailure": str(number)}
            rig.dlq.put(nservicebus("System.TimeoutException", "Too slow", **at))
        rig.round()
    assert (len(rig.returned), rig.counts) == (3, [1])


@pytest.mark.parametrize("source", ["dlq", "orders"])
def test_a_rule_may_name_a_frameworks_letters_by_their_error_queue(source):
    rig = InspectorRig(retry_delay="0s", rules=f"keep source={source}")
    rig.dlq.put(nservicebus("System.TimeoutException", "Too slow"))
    rig.round()
    assert rig.counts == [1]


def test_celery_gets_a_group_for_each_task_with_a_readable_and_masked_sample():
    rig = InspectorRig(retry_delay="0s")
    bodies = [celery("mail.send", n, password="hunter2") for n in (1, 2)] + [celery("pdf.render")]
    for body in bodies:
        rig.redrive(body)
    rig.round()
    assert [(each.job, each.count) for each in rig.groups] == [("mail.send", 2), ("pdf.render", 1)]
    assert '"args": [1], "kwargs": {"password": "***"}' in rig.groups[0].sample
    assert "Job:    mail.send" in rig.notices[0]
    rig.parameters.texts["rules"] = "retry"
    rig.round()
    assert sorted(each.body for each in rig.returned) == sorted(bodies)


@pytest.mark.parametrize(
    "fields",
    [
        {"headers": {}, "body": encoded({"task": "mail.send", "args": [41]})},
        {"headers": {"task": "mail.send", "argsrepr": "(41,)"}, "body": "gASVBQAAAAAAAABLKYWULg=="},
    ],
)
def test_celerys_first_protocol_and_a_pickled_body_are_read(fields):
    envelope = interpret(message(encoded(fields)), DLQ).envelope
    assert envelope.job == "mail.send"
    assert "41" in envelope.content


def test_a_pointer_to_a_stream_and_a_success_have_nothing_to_send():
    rig = InspectorRig(retry_delay="0s")
    rig.parameters.texts["rules"] = f"retry to={rig.source_arn}"
    context = {"partnerResourceArn": PIPE, "condition": "RetryAttemptsExhausted"}
    rig.dlq.put(json.dumps({"context": context, "DDBStreamBatchInfo": {"shardId": "s"}}))
    rig.dlq.put(destination_letter("").replace("RetriesExhausted", "Success"))
    rig.round()
    assert (rig.counts, rig.returned, rig.invoked) == ([1, 1], [], [])
    causes = {each.signature.source: each.cause for each in rig.groups}
    assert causes[PIPE].startswith("RetryAttemptsExhausted")
    assert "Success" in rig.notices[0]


def test_one_error_from_two_files_is_two_groups_whatever_the_line():
    rig = InspectorRig()
    for file, line in [("tax.py", 7), ("tax.py", 9), ("post.py", 7)]:
        rig.dlq.put(with_trace("'currency'", file, line=line))
    rig.dlq.put(with_trace("'shipping_address'", "tax.py"))
    rig.round()
    assert rig.counts == [2, 1, 1]
    assert "In:     tax.py in ship" in rig.notices[0]


def test_the_digest_says_why_a_cause_is_transient():
    rig = InspectorRig()
    rig.fail("read ECONNRESET")
    rig.round()
    assert "Kind:   Transient, because" in rig.notices[0]
    assert "ECONNRESET" in rig.groups[0].reason


@pytest.mark.parametrize(
    ("terms", "body", "attributes"),
    [
        ("error=body.failure.text", {"failure": {"text": "Oops: No"}}, {}),
        ("error=failures[0]", {"failures": [{"type": "Oops", "message": "No"}]}, {}),
        ("error=attributes.app.Error", {}, {"app.Error": "Oops: No"}),
        ("error=Message.why", {"Message": '{"why": "Oops: No"}'}, {}),
        ("error=why", {"Type": "Notification", "Message": '{"why": "Oops: No"}'}, {}),
        ("error=absent; read source=dlq error=why", {"why": "Oops: No"}, {}),
    ],
)
def test_a_rule_says_where_the_error_is(terms, body, attributes):
    letter = message(json.dumps(body), **attributes)
    plain, read = interpret(letter, DLQ), interpret(letter, DLQ, RULES.read(f"read {terms}"))
    assert (plain.envelope.cause, read.envelope.cause) == ("", "Oops: No")
    assert (read.envelope.payload, read.fingerprint) == (letter.body, plain.fingerprint)


def test_a_rules_error_decides_groups_and_retries_only_for_its_source():
    rig = InspectorRig(retry_delay="0s", rules="read source=orders error=why trace=at")
    trace = 'File "/var/task/tax.py", line 1, in total'
    for error in ("No sku 1", "No sku 2", "ETIMEDOUT"):
        rig.redrive(json.dumps({"why": error, "at": trace}))
    rig.dlq.put(json.dumps({"why": "Another source"}))
    rig.round()
    assert [(each.cause, each.frame) for each in rig.groups] == [
        ("No sku 1", "tax.py in total"),
        ("", ""),
    ]
    assert len(rig.returned) == 1


def test_a_rule_does_not_replace_a_cause_that_the_letter_gives():
    letter = message(destination_letter("No sku", '{"error": "timeout"}'))
    assert interpret(letter, DLQ, RULES.read("read error=error")).envelope.cause == "Error: No sku"


JAVA = "Oops: not saved\n\tat shop.A.save(A.java:1)\nCaused by: {}\n\tat shop.B.run(B.java:2)"
PYTHON = (
    'Traceback (most recent call last):\n  File "a.py", line 1, in f\n{}\n\n'
    "The above exception was the direct cause of the following exception:\n\n"
    'Traceback (most recent call last):\n  File "a.py", line 3, in f\nOops: not saved'
)


def nested_cause(root):
    kind, text = root.split(": ")
    fields = json.loads(destination_letter("not saved", type_="Oops"))
    fields["responsePayload"]["cause"] = {"errorType": kind, "errorMessage": text}
    return json.dumps(fields)


@pytest.mark.parametrize(
    "letter",
    [
        lambda root: destination_letter(JAVA.format(root)),
        lambda root: destination_letter(PYTHON.format(root)),
        nested_cause,
    ],
)
def test_the_root_of_a_chain_decides_groups_verdicts_and_rules(letter):
    rig = InspectorRig(retry_delay="0s", rules="keep cause=AlreadyCharged")
    for root in (
        "ReadTimeout: slow",
        "KeyError: 'a'",
        "KeyError: 'b'",
        "AlreadyCharged: timed out",
    ):
        rig.dlq.put(letter(root))
    rig.round()
    assert (len(rig.invoked), rig.counts) == (1, [1, 1, 1])


def test_masstransit_runs_out_of_retries_if_it_writes_each_fault_into_the_body():
    rig = InspectorRig(retry_delay="0s", rules=f"retry to={queue_arn('orders')}")
    for number in range(8):
        if number == len(rig.returned):
            headers = fault("Oops", "No") | {"MT-Fault-Timestamp": str(number)}
            rig.dlq.put(json.dumps({"messageId": "one", "headers": headers}))
        rig.round()
    assert len(rig.returned) == 3
