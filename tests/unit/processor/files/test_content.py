import hashlib
import json

import pytest

from sluice.ports import CallFailed
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import BUCKET, s3_event


@pytest.mark.parametrize(
    ("versioned", "sent", "codes"), [(True, [b"1", b"2"], []), (False, [b"2"], ["overwritten"])]
)
def test_a_key_that_is_uploaded_twice(versioned, sent, codes):
    rig = ProcessorRig()
    first, second = (rig.upload("a", content, versioned=versioned) for content in (b"1", b"2"))
    rig.send(first, second, second)
    rig.play()
    assert rig.bodies == sent
    assert [cause["code"] for cause in rig.causes] == codes


def test_content_that_is_gone_does_not_take_the_other_records_with_it():
    rig = ProcessorRig()
    rig.upload("here", b"1", versioned=False)
    events = s3_event("gone"), s3_event("here", hashlib.md5(b"1").hexdigest())
    rig.send({"Records": [json.loads(event)["Records"][0] for event in events]})
    rig.play()
    assert rig.bodies == [b"1"]
    assert [cause["code"] for cause in rig.causes] == ["gone"]


def test_an_error_from_s3_spends_no_attempt():
    def failing_twice(name, call):
        if name == "describe" and next(failures, None):
            raise CallFailed("Slow down", "503")
        return call()

    rig, failures = ProcessorRig(max_attempts="1"), iter("ab")
    rig.around = lambda: failing_twice
    rig.send(rig.upload("a", b"1"))
    rig.play()
    assert rig.bodies == [b"1"]


def test_a_reference_is_the_same_on_every_attempt():
    rig = ProcessorRig(payload="reference")
    rig.api.script(503)
    rig.send(rig.upload("a", b"12"))
    rig.play()
    first, second = rig.api.calls
    assert first.body == second.body
    assert first.data.items() >= {("bucket", BUCKET), ("key", "a"), ("version", "v1"), ("size", 2)}


def test_uploads_that_s3_denies_get_a_notice_about_the_bucket_and_stop_no_other_job():
    def denying(name, call):
        if name == "describe":
            raise CallFailed("Forbidden", "403")
        return call()

    rig = ProcessorRig()
    rig.around = lambda: denying
    rig.send(*(rig.upload(str(number), b"1") for number in range(12)))
    rig.play(120)
    rig.send(1)
    rig.play(1)
    assert rig.delivered == [1]
    rig.play()
    assert rig.subjects == ["[test] S3 does not let the processor read an upload"]
    assert f"s3://{BUCKET}/" in rig.topic.published[0][1]
    assert [cause["code"] for cause in rig.causes] == ["denied"] * 12
