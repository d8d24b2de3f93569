import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import envelopes, grouping
from sluice.ports import Message
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import message
from tests.support.samples import destination_letter, queue_arn


def test_long_unbroken_text_is_grouped_in_one_pass():
    """If the time were quadratic, this would take many minutes."""
    ids = {
        grouping.signature_of(
            Message("id", "", "", 0), envelopes.Envelope("x", "", "", cause=text), ""
        ).id
        for text in ("x" * 200_000, "x" * 300)
    }
    assert len(ids) == 1


def test_a_body_with_many_long_keys_is_grouped_by_their_first_characters():
    def group_id(length):
        body = json.dumps({"k" * length + f" {number}": 1 for number in range(1000)})
        return grouping.signature_of(
            Message("id", "", body, 0), envelopes.Envelope("x", "", ""), ""
        ).id

    assert group_id(300) == group_id(1000) != group_id(100)


@pytest.mark.parametrize(
    ("cause", "group_id"),
    [
        ("No s3://bucket/a.txt for ann@example.com", "c59e110436"),
        ("status=404,user=ann@example.com", "70c7af7d5e"),
        ("(status 503,ann@example.com) at 10:15 PM", "7d5c648a3c"),
        ("Bounced 12345678-aaaa-bbbb-cccc-1234567890ab@mail", "607c3eec28"),
        ("404 Not Found: 'ann' in facade", "db96bda7c8"),
    ],
)
def test_a_cause_joins_the_group_that_an_earlier_release_stored(cause, group_id):
    rig = InspectorRig()
    rig.fail(cause)
    rig.round()
    assert rig.groups[0].id == group_id


DLQ = queue_arn("dlq")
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
    envelope = envelopes.read(letter, DLQ)
    assert grouping.new_group(
        grouping.signature_of(letter, envelope, DLQ), letter, envelope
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
    ids = {group_of(message(destination_letter(each))) for each in (one, other)}
    assert len(ids) == (1 if same else 2)


def test_with_no_cause_the_bodys_structure_decides():
    bodies = ['{"a": 1, "b": 2}', '{"b": "x", "a": null}', '{"c": 1}', "text", "other text"]
    ids = [group_of(message(body)) for body in bodies]
    assert [ids.index(each) for each in ids] == [0, 0, 2, 3, 3]
