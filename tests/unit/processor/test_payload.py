import hashlib

from sluice.processor.ports import Inbox
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import BUCKET, TEST_EVENT, s3_event


def test_one_upload_by_three_routes_is_one_call_with_its_bytes():
    rig, key = ProcessorRig(), "é + it%20.txt"
    event = rig.upload(key, b"\x00\xff", versioned=False, content_type="image/png")
    direct = s3_event(key, hashlib.md5(b"\x00\xff").hexdigest())
    rig.send(TEST_EVENT, direct, {"Type": "Notification", "Message": direct}, event)
    rig.play()
    [call] = rig.api.calls
    assert call.body == b"\x00\xff"
    assert rig.letters == []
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
    assert rig.bodies == [b"my files/a.csv"]
    assert rig.letters == []


def test_the_test_event_troubles_nobody_on_a_stack_with_no_settings():
    rig = ProcessorRig()
    rig.parameters.texts = {}
    rig.send(TEST_EVENT)
    rig.invoke()
    assert rig.queue.messages == {}
    assert rig.subjects == []
    assert rig.letters == []
