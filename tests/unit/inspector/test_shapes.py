import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import envelopes, grouping
from sluice.letters import LABEL
from sluice.masking import masked_body, masked_text
from sluice.ports import Message
from tests.support.samples import destination_letter, function_arn, queue_arn, texts

DLQ, ORDERS, RESIZE = queue_arn("dlq"), queue_arn("orders"), function_arn("resize")
RULE = "arn:aws:events:us-east-1:123456789012:rule/nightly"
SCHEDULE = "arn:aws:scheduler:us-east-1:123456789012:schedule/default/nightly"
TOPIC = "arn:aws:sns:us-east-1:123456789012:news"
ENVELOPE = json.dumps({"Type": "Notification", "TopicArn": TOPIC, "Message": "hi"})
STREAM = {"requestContext": {"functionArn": RESIZE, "condition": "New"}, "KinesisBatchInfo": {}}
REQUEST = json.dumps({"MessageBody": "hi", "QueueUrl": "…"})
SCHEDULED = {"SCHEDULE_ARN": SCHEDULE, "TARGET_ARN": ORDERS, "ERROR_CODE": "AccessDenied"}


def message(body, system=None, **attributes):
    return Message("id", "receipt", body, 0, texts(**attributes), system=system or {})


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
def test_each_shape(letter, expected):
    r = envelopes.read(letter, DLQ)
    assert (
        r.type,
        r.source,
        r.payload,
        list(r.attributes),
        r.cause,
        r.target,
        r.is_transient,
    ) == expected


names = st.sampled_from(
    ["requestContext", "functionArn", "requestPayload", "responsePayload", "Type"]
)
documents = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.just("Notification"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner, max_size=4),
)


@given(documents)
def test_whatever_a_body_holds_it_is_read_and_grouped(document):
    letter = message(json.dumps(document))
    reading = envelopes.read(letter, DLQ)
    assert grouping.new_group(
        grouping.signature_of(letter, reading, DLQ), letter, reading
    ).sample.isprintable()


def group_of(letter):
    return grouping.signature_of(letter, envelopes.read(letter, DLQ), DLQ).id


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (f"No order {uuid.UUID(int=7**40)}", f"No order {uuid.UUID(int=2**128 - 1)}", True),
        ("At 2026-01-02T03:04:05Z: 3.5 s", "At 2027-11-12T13:14:15.678+01:00: 60 s", True),
        ("Mon, 02 Feb 2026 failed", "Tue, 03 Mar 2026 failed", True),
        ("Rows [1] by a@example.com", "Rows [2, 3, 4] by b@example.org", True),
        ("No s3://bucket/a.txt", "No s3://bucket/other/b.png", True),
        ("Got status 404", "Got status 403", False),
        ("'sku'", "'name'", False),
        ("No such user 'ann'", "No such user 'bob'", True),
        ("It has no attribute 'a'", "It has no attribute 'b'", False),
        ("KeyError: 404", "KeyError: 503", True),
    ],
)
def test_which_causes_are_one_group(one, other, same):
    assert (
        len({group_of(message(destination_letter(each))) for each in (one, other)}) == 1
    ) == same


def test_with_no_cause_the_bodys_shape_decides():
    bodies = ['{"a": 1, "b": 2}', '{"b": "x", "a": null}', '{"c": 1}', "text", "other text"]
    ids = [group_of(message(body)) for body in bodies]
    assert [ids.index(each) for each in ids] == [0, 0, 2, 3, 3]


@pytest.mark.parametrize(
    "text",
    [
        '{"user": {"Password": "hunter2"}, "firstName": "hunter2", "api_key": ["hunter2"]}',
        json.dumps({"Message": json.dumps({"token": "hunter2"}), "UnsubscribeURL": "hunter2"}),
        '{"note": "write to hunter2@example.com"}',
        '{"cut": 1, "secret": "two words hunter2',
        "login failed: password=hunter2&x=1",
        "{'client_secret': 'hunter2'}",
        "Authorization: Token hunter2\nCookie: a=1; sid=hunter2\npassword: correct horse hunter2",
        '{"userPass": "hunter2", "customerSsn": "hunter2", "encryptionKey": "hunter2"}',
        "<password>hunter2</password>",
        "Authorization: Bearer hunter2abc",
        "postgres://ann:hunter2@db/x https://example.com/a?sig=hunter2",
        "-----BEGIN PRIVATE KEY-----\nhunter2",
        "sk_live_hunter2hunter2 eyJhunter2hunter2.x.y",
        '{"n": 4111111111111111, "m": "4111 1111 1111 1111"}',
        "call +44 20 7946 4111, or 555-867-4111, from 10.41.11.1",
    ],
)
def test_what_is_secret_or_personal_is_masked(text):
    for shown in (masked_body(text, 500), masked_text(text, 500)):
        assert not any(each in shown for each in ("hunter2", "4111", "41.11")), shown


def test_what_explains_a_failure_is_shown():
    body = json.dumps(
        {"order": 1001, "id": str(uuid.UUID(int=7**40)), "at": "2026-01-02T03:04:05Z"}
    )
    assert masked_body(body, 500) == body


@pytest.mark.parametrize(
    "text", ["[" * 500_000, "1" * 10**6, "a." * 10**5, "\x1b\n" * 500], ids=len
)
def test_a_sample_is_short_and_one_line(text):
    shown = masked_body(text, 200)
    assert (len(shown), shown.isprintable()) == (200, True) or shown == "***"


def test_a_value_is_masked_by_the_name_beside_it():
    assert "hunter2" not in masked_body('[{"name": "X-Api-Key", "value": "hunter2"}]', 500)
