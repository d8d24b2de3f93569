"""What the admins read, shaped so that SNS cannot refuse it."""

import re
from typing import Literal

from attrs import frozen

from sluice.ports import Topic

MAX_SUBJECT = 99  # SNS: one line, under 100 characters
MAX_TEXT = 60_000  # SNS: 256 KiB, and a character takes up to four bytes
ABOUT_NOTIFIER = "notifier"  # In an incident's key: forwarding it must not fail, or it would loop.

Severity = Literal["warning", "critical"]


@frozen
class Notice:
    title: str
    text: str
    severity: Severity = "critical"


def span(seconds: float) -> str:
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    name, size = next(((n, s) for n, s in units.items() if seconds >= 2 * s), ("seconds", 1))
    return f"{seconds / size:.0f} {name}"


@frozen
class Admins:
    topic: Topic
    stack: str

    def notify(self, notice: Notice, incident: str, *, resolved: bool = False) -> str:
        subject = re.sub(r"[^!-~]+", " ", f"[{self.stack}] {notice.title}")[:MAX_SUBJECT]
        text = f"{notice.title}\nStack: {self.stack}\n\n{notice.text}"[:MAX_TEXT]
        labels = {
            "stack": self.stack,
            "severity": notice.severity,
            "incident": f"{self.stack}/{incident}",
            "state": "resolved" if resolved else "open",
        }
        return self.topic.publish(subject, text, labels)
