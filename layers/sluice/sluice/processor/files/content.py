"""An upload's content: exactly the version that its event names."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress

from attrs import asdict, evolve, frozen

from sluice.jobs.job import GiveUp, Job, Retry
from sluice.ports import CallFailed, ObjectFacts, Objects, Upload
from sluice.processor.payload import JSON, upload_headers
from sluice.uploads import ObjectEvent

DENIED = "denied"

# A reply to HEAD has no body, so its code is the bare status. 405 is a delete marker.
_GONE = {"404", "405", "NoSuchBucket", "NoSuchKey", "NoSuchVersion", "InvalidObjectState"}
_OVERWRITTEN = {"412", "PreconditionFailed"}
_DENIED = {"301", "400", "403", "AccessDenied", "ParamValidationError"}


@frozen
class Content:
    """Each iteration reads the object from S3 again, starting at the first chunk."""

    _objects: Objects
    upload: Upload
    facts: ObjectFacts

    def __iter__(self) -> Generator[bytes, None, None]:
        with _reading(self.upload):
            yield from self._objects.chunks(self.upload, self.facts.etag)


def find(objects: Objects, event: ObjectEvent) -> Content:
    try:
        return _find(objects, event, event.key)
    except GiveUp:
        if event.other_key:
            with suppress(GiveUp):
                return _find(objects, event, event.other_key)
        raise


def with_bytes(job: Job, content: Content) -> Job:
    facts = content.facts
    described = {"Content-Type": facts.content_type, "Content-Encoding": facts.content_encoding}
    headers = {
        "Content-Type": "application/octet-stream",
        **{name: text for name, text in described.items() if _fits_a_header(text)},
        "Content-Length": str(facts.size),
        **upload_headers(content.upload),
    }
    return evolve(job, body=content, headers=headers, upload=content.upload)


def with_reference(job: Job, content: Content) -> Job:
    """The body holds no time and no signed URL, because a retry must send the same body."""
    facts = content.facts
    data = asdict(content.upload) | {
        "etag": facts.etag,
        "size": facts.size,
        "content_type": facts.content_type,
    }
    headers = {**JSON, **upload_headers(content.upload)}
    body = json.dumps(data).encode()
    return evolve(job, body=body, headers=headers, data=data, upload=content.upload)


def _find(objects: Objects, event: ObjectEvent, key: str) -> Content:
    upload = Upload(event.bucket, key, event.version)
    with _reading(upload):
        facts = objects.describe(upload)
    if not event.version and event.etag and facts.etag != event.etag:
        raise _overwritten(upload)
    return Content(objects, upload, facts)


@contextmanager
def _reading(upload: Upload) -> Iterator[None]:
    try:
        yield
    except CallFailed as error:
        if error.code in _GONE:
            raise GiveUp(f"The content of {upload} is gone. {error}", code="gone") from None
        if error.code in _OVERWRITTEN:
            raise _overwritten(upload) from None
        if error.code in _DENIED:
            reason = f"S3 denies access to {upload}. Is it in the inbox, and its key in KmsKeyArns?"
            raise Retry(reason, code=DENIED, likeness="") from None
        raise


def _overwritten(upload: Upload) -> GiveUp:
    reason = f"{upload} was overwritten before it was sent, in a bucket that keeps no versions."
    return GiveUp(reason, code="overwritten")


def _fits_a_header(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable()
