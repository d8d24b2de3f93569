"""Lists of ARNs that may not fit in a function's variables, which total 4 KB at most.

In a variable named `*_ARNS`, an entry that starts with a slash names an SSM parameter. The
parameter holds further entries, and its last segment is the stack parameter that they came from.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import TYPE_CHECKING

import boto3

from sluice.aws.calls import QUICK_CONFIG, calling

if TYPE_CHECKING:
    from mypy_boto3_ssm import SSMClient


def from_ssm(path: str) -> str:
    """Never cached: a deploy can change a list and leave the function's instances running."""
    with calling(f"read the list {path}"):
        return _ssm().get_parameter(Name=path)["Parameter"]["Value"]


def expand_lists(env: Mapping[str, str], read: Callable[[str], str] = from_ssm) -> dict[str, str]:
    """The variables that are lists, with each path replaced by its entries."""
    return {
        name: ",".join(read(entry) if entry.startswith("/") else entry for entry in text.split(","))
        for name, text in env.items()
        if name.endswith("_ARNS")
    }


@cache
def _ssm() -> "SSMClient":
    return boto3.client("ssm", config=QUICK_CONFIG)
