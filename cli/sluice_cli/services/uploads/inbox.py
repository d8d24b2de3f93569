"""Puts a local file in the inbox, as `aws s3 cp` would."""

import mimetypes
from pathlib import Path

from boto3.s3.transfer import TransferConfig

from sluice.aws.calls import CONFIG, calling
from sluice.aws.s3 import S3Objects
from sluice.ports import CallFailed, SluiceError, Upload
from sluice.uploads import MAX_KEY_BYTES
from sluice_cli.services.progress import Advanced, OnProgress, ignore
from sluice_cli.services.stack import Stack


def key_of(stack: Stack, file_name: str) -> str:
    return stack.parameters.get("InboxPrefix", "") + file_name


def why_ignored(stack: Stack, file_name: str) -> str:
    """It is empty if the stack takes a file of this name."""
    if file_name.endswith(suffix := stack.parameters.get("InboxSuffix", "")):
        return ""
    return f"The stack ignores an upload whose name does not end in {suffix}."


def content_type_of(key: str) -> str:
    return mimetypes.guess_type(key)[0] or "binary/octet-stream"


def destination(stack: Stack, file_name: str) -> Upload:
    """Raises SluiceError for a name that the processor would never see."""
    if reason := why_ignored(stack, file_name):
        raise SluiceError(reason)
    key = key_of(stack, file_name)
    if len(key.encode(errors="replace")) > MAX_KEY_BYTES:
        raise SluiceError(f"The name is too long. S3 allows {MAX_KEY_BYTES:,} bytes in a key.")
    return Upload(stack.output("InboxBucketName"), key)


def is_taken(stack: Stack, upload: Upload) -> bool | None:
    """It is None if that is not known, as someone who may write to a bucket may not read it."""
    try:
        S3Objects(stack.session.client("s3", config=CONFIG)).describe(upload)
    except CallFailed as error:
        return False if error.code == "404" else None
    return True


def put(stack: Stack, source: Path, upload: Upload, on_progress: OnProgress = ignore) -> None:
    size, sent = source.stat().st_size, 0

    def count(more: int) -> None:
        nonlocal sent
        sent += more
        on_progress(Advanced("Uploading bytes", sent, size))

    with source.open("rb") as file, calling(f"write {upload}"):
        stack.session.client("s3", config=CONFIG).upload_fileobj(
            file,
            upload.bucket,
            upload.key,
            ExtraArgs={"ContentType": content_type_of(upload.key)},
            Callback=count,
            Config=TransferConfig(use_threads=False),  # So that only this thread calls back.
        )
