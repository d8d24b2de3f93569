import boto3
import pytest

from sluice.ports import Upload
from sluice_cli.services.uploads import inbox
from tests.support.samples import BUCKET

SIZE = 20 << 20  # Large enough to go in several parts.
UPLOAD = Upload(BUCKET, "large.csv")


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "file").write_bytes(b"x" * SIZE)
    return path


def test_a_large_file_arrives_whole_with_its_type_and_its_progress(stack, file):
    steps = []
    inbox.put(stack, file, UPLOAD, steps.append)
    found = boto3.client("s3").head_object(Bucket=BUCKET, Key=UPLOAD.key)
    assert (found["ContentLength"], found["ContentType"]) == (SIZE, "text/csv")
    assert steps[-1].done == steps[-1].total == SIZE


def test_an_upload_that_is_stopped_leaves_no_object_and_no_parts(stack, file):
    class Stopped(BaseException):
        pass

    def stop(step):
        if step.done > SIZE / 2:
            raise Stopped

    with pytest.raises(Stopped):
        inbox.put(stack, file, UPLOAD, stop)
    assert inbox.is_taken(stack, UPLOAD) is False
    assert not boto3.client("s3").list_multipart_uploads(Bucket=BUCKET).get("Uploads")
