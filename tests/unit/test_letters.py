import json

import pytest

from sluice.letters import LABEL, Cause, DeadLetters, first_id
from sluice.ports import Attribute, Message
from sluice.sqs_limits import MAX_BYTES
from tests.support.fakes import FakeBucket, FakeQueue
from tests.support.timeline import Timeline


def dead_letter(body, attributes):
    clock, archive = Timeline(), FakeBucket("archive")
    source, queue = FakeQueue(clock, "https://sqs.example/source"), FakeQueue(clock)
    message = Message("id-1", "receipt", body, 10.0, attributes)
    DeadLetters(queue, archive, "invalidator").send(message, source, Cause("odd", "why"), 20.0)
    [letter] = queue.history
    return letter, json.loads(letter.attributes.pop(LABEL).value), archive.objects


def test_a_letter_is_the_original_with_one_more_attribute():
    attributes = {"n": Attribute("Number.int", "7"), "b": Attribute("Binary", b"\x00\xff")}
    letter, label, archived = dead_letter("body", attributes)
    assert letter.body == "body"
    assert letter.attributes == attributes
    assert archived == {}
    assert label == {
        "format": 1,
        "part": "invalidator",
        "source_queue_url": "https://sqs.example/source",
        "message_id": "id-1",
        "sent_at": 10.0,
        "failed_at": 20.0,
        "cause": {
            "code": "odd",
            "detail": "why",
            "transient": False,
            "attempts": 1,
            "status": None,
        },
        "stored_at": None,
        "group": None,
        "sequence": None,
    }


@pytest.mark.parametrize(
    ("body", "names"),
    [("é" * (MAX_BYTES // 2), []), ("body", list("abcdefghij")), ("body", [LABEL])],
    ids=["largest body", "ten attributes", "a foreign label"],
)
def test_what_does_not_fit_is_kept_whole_in_the_archive(body, names):
    letter, label, archived = dead_letter(
        body, {name: Attribute("Binary", b"\xff") for name in names}
    )
    assert label["stored_at"] == "s3://archive/overflow/invalidator/id-1.json"
    assert len(letter.body.encode()) < MAX_BYTES / 2
    stored = json.loads(archived["overflow/invalidator/id-1.json"])
    assert stored["format"] == 1
    assert stored["body"] == body
    assert stored["attributes"] == {name: {"type": "Binary", "base64": "/w=="} for name in names}


def test_a_job_keeps_its_key_when_a_newer_release_wrote_its_label():
    label = Attribute("String", '{"format":7,"message_id":"first","causes":[]}')
    assert first_id(Message("second", "receipt", "{}", 10.0, {LABEL: label})) == "first"
