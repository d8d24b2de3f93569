import json

import pytest

from sluice.invalidator import unreadable
from sluice.letters import LABEL
from sluice.ports import Depth
from tests.support.rig import Rig, failing
from tests.support.samples import (
    eventbridge_event,
    s3_event,
)


def test_an_unreadable_message_is_dead_lettered_with_its_reason():
    rig = Rig()
    rig.queue.send("hello", {})
    rig.upload("a")
    rig.wake()
    [letter] = rig.dead_letters.history
    assert rig.sent == [["/a"]]
    assert rig.queue.messages == {}
    assert letter.body == "hello"
    assert "not JSON" in json.loads(letter.attributes[LABEL].value)["cause"]["detail"]


def test_a_message_that_cannot_be_dead_lettered_stays_and_blocks_nothing():
    rig = Rig()
    rig.queue.send("hello", {})
    rig.upload("a")
    rig.wake(failing("send"))
    assert rig.sent == [["/a"]]
    assert rig.queue.depth() == Depth(1, 0)


def in_bucket(name):
    return s3_event("b").replace('"site-bucket"', json.dumps(name))


BAD_BODIES = {
    "a bucket name too long for the table": in_bucket("b" * 3000),
    "half a surrogate pair in the bucket's name": in_bucket("\ud800"),
    "half a surrogate pair in the key": eventbridge_event("\ud800"),
    "a key that is too long": s3_event("k" * 1025),
    "deep nesting": '{"Records":' + "[" * 100_000 + "]" * 100_000 + "}",
    "nesting near the parser's limit": '{"Records":' + "[" * 940 + "]" * 940 + "}",
    "a huge number": '{"Records":' + "9" * 10_000 + "}",
}


@pytest.mark.parametrize("body", BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_message_becomes_a_letter_and_the_others_are_sent(body):
    rig = Rig(skip_identical="true")
    rig.queue.send(body, {})
    rig.upload("a")
    rig.wake()
    [letter] = rig.dead_letters.history
    assert rig.sent == [["/a"]]
    assert rig.queue.messages == {}
    assert letter.body == body


def test_bad_messages_that_are_slow_to_dead_letter_do_not_use_up_the_run():
    def around(name, call):
        if name == "send":
            rig.clock.sleep(10)
        return call()

    rig = Rig()
    began = rig.clock.now
    for _ in range(200):
        rig.queue.send("garbled", {})
    rig.upload("a")
    rig.wake(around)
    assert rig.sent == [["/a"]]
    assert rig.cdn.created[0].at - began < 60
    rig.wake()
    assert len(rig.dead_letters.history) == 200
    assert rig.queue.messages == {}


def test_an_unforeseen_error_over_one_message_blocks_nothing(monkeypatch):
    def read_events(body, read=unreadable.read_events):
        return read(body) if body != "odd" else 1 / 0

    rig = Rig()
    monkeypatch.setattr(unreadable, "read_events", read_events)
    rig.dead_letters.send = lambda *_: 1 / 0
    rig.queue.send("odd", {})
    rig.upload("a")
    rig.wake()
    assert rig.sent == [["/a"]]
    assert rig.queue.depth() == Depth(1, 0)
