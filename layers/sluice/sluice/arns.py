"""The ARNs of queues and functions."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

_QUEUE = re.compile(r"arn:[a-z-]+:sqs:[a-z0-9-]+:\d{12}:[\w-]+(\.fifo)?", re.ASCII)
_FUNCTION = re.compile(r"(arn:[a-z-]+:lambda:[a-z0-9-]+:\d{12}:function:[\w-]+)(:[\w$-]+)?")


def is_queue(arn: str) -> bool:
    return bool(_QUEUE.fullmatch(arn))


def is_function(arn: str) -> bool:
    return bool(_FUNCTION.fullmatch(arn))


def is_pattern(arn: str) -> bool:
    return "*" in arn


def is_listed(arn: str, entries: Iterable[str]) -> bool:
    """In an entry, * stands for any text, as it does in an IAM policy."""
    return any(fnmatchcase(arn, each) if is_pattern(each) else arn == each for each in entries)


def unqualified(arn: str) -> str:
    """A function's ARN without its alias or version."""
    return found[1] if (found := _FUNCTION.fullmatch(arn)) else arn


def name_of(arn: str) -> str:
    return re.split(r"[:/]", unqualified(arn))[-1]


def queue_beside(other_arn: str, url: str) -> str:
    """The ARN of the queue at `url`, which is taken to be in the same region as `other_arn`."""
    _, partition, _, region = other_arn.split(":")[:4]
    return f"arn:{partition}:sqs:{region}:{':'.join(urlsplit(url).path.split('/')[-2:])}"


def queue_named(other_arn: str, name: str) -> str:
    """The ARN of a queue that is in the same account and region as `other_arn`."""
    _, partition, _, region, account = other_arn.split(":")[:5]
    return f"arn:{partition}:sqs:{region}:{account}:{name}"


def function_beside(other_arn: str, name: str) -> str:
    """The ARN of a function that is in the same account and region as `other_arn`."""
    _, partition, _, region, account = other_arn.split(":")[:5]
    return (
        name if is_function(name) else f"arn:{partition}:lambda:{region}:{account}:function:{name}"
    )
