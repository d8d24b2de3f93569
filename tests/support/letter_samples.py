"""Dead letters for the inspector's tests."""

import json
from itertools import product

from sluice.inspector.state import Group, Signature
from sluice.letters import Cause, Label
from sluice.ports import Message
from tests.support.samples import function_arn, queue_arn, texts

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
