"""Reads S3 events, whether they came directly, through SNS or through EventBridge.

Keys are decoded here and nowhere else: direct events form-encode them, and EventBridge does not.
"""

import json
import sys
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import unquote_plus

from attrs import evolve, frozen

MAX_KEY_BYTES = 1024  # S3's limit.


class Unreadable(ValueError):
    """The text is not an S3 event."""


def claims_to_be_event(document: Any) -> bool:
    """Whether the JSON has the shape of an S3 event, even of a malformed one."""
    match document:
        case {"Type": "Notification", "Message": str(message)}:
            with suppress(RecursionError, ValueError):
                return claims_to_be_event(json.loads(message))
        case {"Event": "s3:TestEvent"} | {"source": "aws.s3", "detail": _}:
            return True
        case {"Records": [{"eventSource": "aws:s3"} | {"s3": {"bucket": _}}, *_]}:
            return True
    return False


@frozen
class ObjectEvent:
    bucket: str
    key: str
    etag: str | None
    """This is set only if the event put new content in place."""
    sequencer: int | None
    """This orders the events of one key."""
    at: float | None
    is_upload: bool = True
    version: str | None = None
    other_key: str | None = None
    """The decoded key, if that differs. AWS does not promise that EventBridge never encodes one."""


def read_events(body: str) -> list[ObjectEvent]:
    """Returns no events for S3's test event."""
    try:
        document = json.loads(body)
        if document.get("Type") == "Notification":
            document = json.loads(document["Message"])
        if document.get("Event") == "s3:TestEvent":
            return []
        if document.get("source") == "aws.s3":
            return [_from_eventbridge(document)]
        if not document["Records"]:
            raise ValueError("it has no records")
        return [_from_notification(record) for record in document["Records"]]
    except json.JSONDecodeError as error:
        raise Unreadable(f"The body is not JSON: {error}") from error
    except KeyError as error:
        raise Unreadable(f"The body is not an S3 event: it has no {error}") from error
    except (AttributeError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise Unreadable(f"The body is not an S3 event: {error}") from error


def _from_notification(record: dict[str, Any]) -> ObjectEvent:
    found = record["s3"]["object"]
    return _event(
        record["s3"]["bucket"]["name"],
        unquote_plus(found["key"], errors="strict"),
        found.get("eTag"),
        found.get("sequencer"),
        record.get("eventTime"),
        "ObjectCreated" in record.get("eventName", ""),
        found.get("versionId"),
    )


def _from_eventbridge(event: dict[str, Any]) -> ObjectEvent:
    found = event["detail"]["object"]
    read = _event(
        event["detail"]["bucket"]["name"],
        found["key"],
        found.get("etag"),
        found.get("sequencer"),
        event.get("time"),
        event["detail-type"] == "Object Created",
        found.get("version-id"),
    )
    decoded = unquote_plus(read.key)
    return read if decoded == read.key else evolve(read, other_key=decoded)


def _event(
    bucket: str,
    key: str,
    etag: str | None,
    sequencer: str | None,
    time: str | None,
    is_upload: bool,
    version: str | None,
) -> ObjectEvent:
    if not 0 < len(key.encode()) <= MAX_KEY_BYTES:
        raise ValueError(f"a key has 1 to {MAX_KEY_BYTES} bytes")
    return ObjectEvent(
        sys.intern(bucket),
        key,
        etag.strip('"')[:128] if etag and is_upload else None,
        int(sequencer[:128], 16) if sequencer else None,
        datetime.fromisoformat(time).timestamp() if time else None,
        is_upload,
        # While versioning is suspended, every upload is the version "null".
        version.encode("ascii")[:1024].decode() if version and version != "null" else None,
    )
