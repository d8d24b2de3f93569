import hashlib
import json

import pytest

from sluice.ports import CallFailed
from sluice.processor.files import rows
from sluice.processor.ports import Inbox
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import BUCKET, TEST_EVENT, s3_event


def bodies(rig):
    return [call.body for call in rig.api.accepted()]


def test_one_upload_by_three_routes_is_one_call_with_its_bytes():
    rig, key = ProcessorRig(), "é + it%20.txt"
    event = rig.upload(key, b"\x00\xff", versioned=False, content_type="image/png")
    direct = s3_event(key, hashlib.md5(b"\x00\xff").hexdigest())
    rig.send(TEST_EVENT, direct, {"Type": "Notification", "Message": direct}, event)
    rig.play()
    [call] = rig.api.calls
    assert (call.body, rig.letters) == (b"\x00\xff", [])
    assert call.headers.items() >= {
        ("Content-Type", "image/png"),
        ("Content-Length", "2"),
        ("X-Sluice-Bucket", BUCKET),
        ("X-Sluice-Key", "%C3%A9%20%2B%20it%2520.txt"),
    }


def test_only_uploads_within_the_inbox_are_jobs():
    rig = ProcessorRig(inbox=Inbox("my files/", ".csv"))
    for key in ("my files/a.csv", "my files/a.txt", "other/a.csv", "my files/"):
        rig.send(rig.upload(key, key.encode()))
    rig.send(s3_event("my files/removed.csv", etag=None))
    rig.play()
    assert (bodies(rig), rig.letters) == ([b"my files/a.csv"], [])


@pytest.mark.parametrize(
    ("versioned", "sent", "codes"), [(True, [b"1", b"2"], []), (False, [b"2"], ["overwritten"])]
)
def test_a_key_that_is_uploaded_twice(versioned, sent, codes):
    rig = ProcessorRig()
    first, second = (rig.upload("a", content, versioned=versioned) for content in (b"1", b"2"))
    rig.send(first, second, second)
    rig.play()
    assert (bodies(rig), [cause["code"] for cause in rig.causes]) == (sent, codes)


def test_content_that_is_gone_does_not_take_the_other_records_with_it():
    rig = ProcessorRig()
    rig.upload("here", b"1", versioned=False)
    events = s3_event("gone"), s3_event("here", hashlib.md5(b"1").hexdigest())
    rig.send({"Records": [json.loads(event)["Records"][0] for event in events]})
    rig.play()
    assert (bodies(rig), [cause["code"] for cause in rig.causes]) == ([b"1"], ["gone"])


def test_trouble_in_s3_is_no_attempt():
    def failing_twice(name, call):
        if name == "describe" and next(failures, None):
            raise CallFailed("Slow down", "503")
        return call()

    rig, failures = ProcessorRig(max_attempts="1"), iter("ab")
    rig.around = lambda: failing_twice
    rig.send(rig.upload("a", b"1"))
    rig.play()
    assert bodies(rig) == [b"1"]


def test_a_reference_is_the_same_on_every_attempt():
    rig = ProcessorRig(payload="reference")
    rig.api.script(503)
    rig.send(rig.upload("a", b"12"))
    rig.play()
    first, second = rig.api.calls
    assert first.body == second.body
    assert first.data.items() >= {("bucket", BUCKET), ("key", "a"), ("version", "v1"), ("size", 2)}


def test_each_row_is_a_job_and_a_bad_one_is_set_aside_alone():
    rig = ProcessorRig(payload="rows", fifo=True)
    rig.send(rig.upload("a.csv", b"n,m\n1,x\n1,x\n2,x,extra\n3,x\n"), group="uploads")
    rig.send(rig.upload("b.jsonl", b'{"n": "4"}\n{"n":\x01\n{"n": "5"}'), group="uploads")
    rig.play()
    assert [job["n"] for job in rig.delivered] == ["1", "1", "3", "4", "5"]
    assert [call.headers["X-Sluice-Row"] for call in rig.api.calls] == ["2", "3", "5", "1", "3"]
    assert rig.letters[0].body == "2,x,extra"
    assert f"row 4 of s3://{BUCKET}/a.csv" in rig.causes[0]["detail"]
    assert [json.loads(each)["body"] for each in rig.archive.objects.values()] == ['{"n":\x01']


def test_a_file_with_a_late_fault_sends_none_of_its_rows():
    rig = ProcessorRig(payload="rows")
    rig.send(rig.upload("a.csv", b"name\n" + b"a\n" * 2000 + "Zoë\n".encode("cp1252")))
    rig.play()
    assert rig.api.calls == []
    assert "Line 2002 is not utf-8 text. Save it as CSV UTF-8" in rig.causes[0]["detail"]


@pytest.mark.parametrize("after", [False, True])
def test_a_file_survives_a_kill_at_any_call(after, monkeypatch):
    monkeypatch.setattr(rows, "STEP_ROWS", 3)
    for number in range(1, 18):
        rig = ProcessorRig(payload="rows")
        rig.kill_once_at(number, after=after)
        rig.send(rig.upload("a.jsonl", "\n".join("012345678").encode()))
        rig.play()
        assert sorted(rig.delivered) == list(range(9))
        assert len(rig.queue.history) <= 1 + 9 + 3


def test_a_file_that_outlasts_an_invocation_carries_on_in_the_next(monkeypatch):
    def slowly(name, call):
        rig.clock.sleep(20 * (name == "send_many"))
        return call()

    monkeypatch.setattr(rows, "STEP_ROWS", 2)
    rig = ProcessorRig(payload="rows", fifo=True, max_attempts="1")
    rig.around = lambda: slowly
    rig.send(rig.upload("a.jsonl", "\n".join(map(str, range(100))).encode()), group="uploads")
    rig.play()
    assert (rig.delivered, rig.queue.history[0].receives) == (list(range(100)), 4)


def test_the_test_event_troubles_nobody_on_a_stack_with_no_settings():
    rig = ProcessorRig()
    rig.parameters.texts = {}
    rig.send(TEST_EVENT)
    rig.invoke()
    assert (rig.queue.messages, rig.subjects, rig.letters) == ({}, [], [])
