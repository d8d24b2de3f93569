import json

import pytest

from sluice.inspector import envelopes
from sluice.letters import LABEL
from tests.support.letter_samples import message
from tests.support.samples import destination_letter, function_arn, queue_arn

DLQ, ORDERS, RESIZE = queue_arn("dlq"), queue_arn("orders"), function_arn("resize")
RULE = "arn:aws:events:us-east-1:123456789012:rule/nightly"
SCHEDULE = "arn:aws:scheduler:us-east-1:123456789012:schedule/default/nightly"
TOPIC = "arn:aws:sns:us-east-1:123456789012:news"
ENVELOPE = json.dumps({"Type": "Notification", "TopicArn": TOPIC, "Message": "hi"})
STREAM = {"requestContext": {"functionArn": RESIZE, "condition": "New"}, "KinesisBatchInfo": {}}
SCHEDULED = {"SCHEDULE_ARN": SCHEDULE, "TARGET_ARN": ORDERS, "ERROR_CODE": "AccessDenied"}
REQUEST = json.dumps({"MessageBody": "hi", "QueueUrl": "…"})


@pytest.mark.parametrize(
    ("letter", "expected"),
    [
        (
            message(ENVELOPE, {"DeadLetterQueueSourceArn": ORDERS}, own="1"),
            ("sqs", ORDERS, ENVELOPE, ["own"], "", ORDERS, False),
        ),
        (
            message("{}", RequestID="r", ErrorCode="200", ErrorMessage="Task timed out"),
            ("lambda", DLQ, "{}", [], "Task timed out", "", True),
        ),
        (
            message(destination_letter("'sku'", '{"a":1.10, "b": "}"}', type_="KeyError")),
            ("destination", RESIZE, '{"a":1.10, "b": "}"}', [], "KeyError: 'sku'", RESIZE, False),
        ),
        (
            message(json.dumps({"requestContext": STREAM["requestContext"], "requestPayload": 1})),
            ("destination", RESIZE, "1", [], "New", RESIZE, False),
        ),
        (
            message(json.dumps(STREAM)),
            ("stream", RESIZE, None, [], "New: a batch from a stream failed", "", False),
        ),
        (message(ENVELOPE), ("sns", TOPIC, ENVELOPE, [], "", "", False)),
        (
            message(
                "{}", RULE_ARN=RULE, TARGET_ARN=ORDERS, ERROR_CODE="THROTTLING", ERROR_MESSAGE="m"
            ),
            ("eventbridge", RULE, "{}", [], "THROTTLING: m", ORDERS, True),
        ),
        (
            message("{}", RULE_ARN=RULE, TARGET_ARN=TOPIC, ERROR_CODE="X"),
            ("eventbridge", RULE, "{}", [], "X", "", False),
        ),
        (
            message(REQUEST, **SCHEDULED),
            ("scheduler", SCHEDULE, "hi", [], "AccessDenied", ORDERS, False),
        ),
        (
            message(REQUEST, **SCHEDULED, IS_PAYLOAD_TRUNCATED="true"),
            ("scheduler", SCHEDULE, None, [], "AccessDenied", ORDERS, False),
        ),
        (
            message(
                '{"FunctionName": "resize", "Payload": "1"}',
                **SCHEDULED | {"TARGET_ARN": "arn:aws:scheduler:::aws-sdk:lambda:invoke"},
            ),
            ("scheduler", SCHEDULE, "1", [], "AccessDenied", RESIZE, False),
        ),
        (message("?", **{LABEL: "not ours"}), ("unknown", DLQ, "?", [LABEL], "", "", False)),
    ],
)
def test_each_services_envelope_is_read(letter, expected):
    type_, source, payload, attribute_names, cause, target, is_transient = expected
    envelope = envelopes.read(letter, DLQ)
    assert envelope.type == type_
    assert envelope.source == source
    assert envelope.payload == payload
    assert list(envelope.attributes) == attribute_names
    assert envelope.cause == cause
    assert envelope.target == target
    assert envelope.is_transient == is_transient
