"""Reads the wrapping that a messaging framework puts around an application's message."""

import json
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from attrs import frozen

from sluice.inspector.nesting import shallow_json

WITH_ERROR_QUEUES = ("masstransit", "nservicebus")
"""These move a failed message themselves. Their names are envelope types, so must not change."""


@frozen
class Wrapping:
    framework: str = ""
    content: str = ""
    """The application's own message, as text that a person can read."""
    job: str = ""
    error: str = ""
    trace: str = ""
    input_queue: str = ""
    """The name of the queue from which the message was being consumed."""
    message_id: str = ""
    """It is set if the framework changes the body at each failure."""


def read(body: str, document: Any, attributes: Mapping[str, str]) -> Wrapping:
    """`document` is the parsed body. A message of no known framework gets an empty result."""
    content = ""
    if isinstance(document, dict) and document.get("Type") == "Notification":
        body = content = str(document.get("Message", ""))  # This is how SNS delivers to a queue.
        document = shallow_json(body)
    if document is None and isinstance(inner := shallow_json(decoded := _decoded(body)), dict):
        content, document = decoded, inner
    fields = document if isinstance(document, dict) else {}
    for reader in (_nservicebus, _masstransit, _celery):
        # A reader fails with one of these if the message lacks a field that its framework sets.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            if found := reader(fields, attributes):
                return found
    return Wrapping(content=content)


def _masstransit(fields: dict[str, Any], attributes: Mapping[str, str]) -> Wrapping | None:
    in_body = fields.get("headers")
    headers = {**(in_body if isinstance(in_body, dict) else {}), **attributes}
    error = _joined(headers, "MT-Fault-ExceptionType", "MT-Fault-Message")
    types = fields.get("messageType")
    has_envelope = isinstance(types, list) and "message" in fields
    if not (error or has_envelope):
        return None
    address = urlsplit(_joined(headers, "MT-Fault-InputAddress"))
    return Wrapping(
        "masstransit",
        json.dumps(fields["message"], ensure_ascii=False) if has_envelope else "",
        str(types[0]).removeprefix("urn:message:") if has_envelope and types else "",
        error,
        _joined(headers, "MT-Fault-StackTrace"),
        address.path.rpartition("/")[2],
        _joined(fields, "messageId") if error and "MT-Fault-Message" not in attributes else "",
    )


def _nservicebus(fields: dict[str, Any], attributes: Mapping[str, str]) -> Wrapping | None:
    # With DoNotWrapOutgoingMessages, the body is the message itself.
    unwrapped = attributes.get("NServiceBus.AmazonSQS.Headers")
    headers = shallow_json(unwrapped) if unwrapped else fields["Headers"]
    if not any(name.startswith("NServiceBus.") for name in headers):
        return None
    info = "NServiceBus.ExceptionInfo"
    return Wrapping(
        "nservicebus",
        "" if unwrapped else _decoded(_joined(fields, "Body")),
        _joined(headers, "NServiceBus.EnclosedMessageTypes").partition(";")[0].partition(",")[0],
        _joined(headers, f"{info}.ExceptionType", f"{info}.Message"),
        _joined(headers, f"{info}.StackTrace"),
        _joined(headers, "NServiceBus.FailedQ"),
        _joined(headers, "NServiceBus.MessageId"),
    )


def _celery(fields: dict[str, Any], _: Mapping[str, str]) -> Wrapping:
    """A pickled body is never loaded. The headers hold a printed copy of its arguments."""
    headers, body = fields["headers"], fields["body"]
    match shallow_json(_decoded(body) or body):
        case {"task": str(task)} as first_protocol:
            args, kwargs = first_protocol.get("args"), first_protocol.get("kwargs")
        case [args, kwargs, *_]:
            task = headers["task"]
        case _:
            task, args, kwargs = headers["task"], headers.get("argsrepr"), headers.get("kwargsrepr")
    call = {"task": task, "args": args, "kwargs": kwargs, "id": headers.get("id")}
    return Wrapping("celery", json.dumps(call, ensure_ascii=False), str(task))


def _joined(values: Mapping[str, Any], *names: str) -> str:
    return ": ".join(str(values[name]) for name in names if values.get(name))


def _decoded(text: str) -> str:
    """Returns "" unless the text is UTF-8 in base64."""
    try:
        return b64decode(text, validate=True).decode("utf-8-sig")
    except ValueError:
        return ""
