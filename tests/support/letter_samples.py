"""Dead letters for the inspector's tests."""

import json
from base64 import b64encode
from itertools import product

from sluice.inspector.state import Group, Signature
from sluice.letters import Cause, Label
from sluice.ports import Message
from tests.support.samples import destination_letter, function_arn, queue_arn, texts

# Words with no digits, so that causes which differ by one of them form different groups.
NAMES = ["".join(letters).title() for letters in product("klnrst", "iou", "klnrst", "iouyz")]
SCHEDULED = texts(
    SCHEDULE_ARN="arn:aws:scheduler:us-east-1:123456789012:schedule/default/nightly",
    TARGET_ARN=function_arn("resize"),
    ERROR_CODE="Throttling",
)


def nested(depth):
    return "[" * depth + "]" * depth


def label(**fields):
    url, cause = "https://sqs.example/123456789012/orders", Cause("timeout", "", transient=True)
    return Label("processor", url, fields.pop("message_id", "first"), 1, 2, cause, **fields)


def archived_bodies(rig):
    stored = (text for key, text in rig.archive.objects.items() if key.startswith("letters/"))
    return sorted(json.loads(text)["body"] for text in stored)


def message(body, system=None, **attributes):
    return Message("id", "receipt", body, 0, texts(**attributes), system=system or {})


def group(by_retries, source="orders", **fields):
    signature = Signature(queue_arn("dlq"), "sqs", queue_arn(source), "pattern")
    return Group(signature, "", "{}", 0, 0, by_retries, **fields)


def encoded(value):
    return b64encode(json.dumps(value).encode()).decode()


def celery(task, *args, **kwargs):
    headers = {"lang": "py", "task": task, "id": "7c1f", "kwargsrepr": repr(kwargs)}
    body = encoded([args, kwargs, {"callbacks": None}])
    return encoded({"body": body, "headers": headers, "properties": {"body_encoding": "base64"}})


def nservicebus(kind, error, order=1, **others):
    headers = {
        "NServiceBus.MessageId": f"order-{order}",
        "NServiceBus.EnclosedMessageTypes": "Sales.PlaceOrder, Sales, Version=1.0.0.0",
        "NServiceBus.FailedQ": "orders",
        "NServiceBus.ExceptionInfo.ExceptionType": kind,
        "NServiceBus.ExceptionInfo.Message": error,
        **others,
    }
    return json.dumps({"Headers": headers, "Body": encoded({"Order": order}), "S3BodyKey": None})


def with_trace(error, file, type_="KeyError", line=7):
    """A Lambda destination's letter, from a Python function."""
    fields = json.loads(destination_letter(error, type_=type_))
    fields["responsePayload"]["stackTrace"] = [
        '  File "/var/task/app.py", line 3, in handler\n    ship(event)\n',
        f'  File "/var/task/{file}", line {line}, in ship\n    order[key]\n',
    ]
    return json.dumps(fields)
