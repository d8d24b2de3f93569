"""Reads the event that SNS sends to Lambda."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from attrs import frozen


@frozen
class SnsMessage:
    id: str
    published_at: float
    subject: str
    text: str
    attributes: Mapping[str, str]


def messages_in(event: Mapping[str, Any]) -> Iterator[SnsMessage]:
    for record in event.get("Records", []):
        sns = record["Sns"]
        yield SnsMessage(
            sns["MessageId"],
            datetime.fromisoformat(sns["Timestamp"]).timestamp(),
            sns.get("Subject") or "",
            sns["Message"],
            {name: each["Value"] for name, each in (sns.get("MessageAttributes") or {}).items()},
        )
