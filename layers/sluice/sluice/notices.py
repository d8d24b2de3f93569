"""Notices for the admins, and how they are published within the limits of SNS."""

import re
from datetime import UTC, datetime
from typing import Literal

from attrs import frozen

from sluice.ports import Topic

MAX_SUBJECT = 99  # SNS takes one line of under 100 characters.
MAX_TEXT = 60_000  # SNS takes 256 KiB, and a character needs up to four bytes.

# An incident's key starts with this if the notice is about the notifier. The notifier never fails
# on such a notice, because the failure would cause another one.
ABOUT_NOTIFIER = "notifier"
# The incident key of the inspector's digests. No resolution follows a digest.
DIGEST = "dead-letters"
# A rule routes a digest to a channel by such a name. A test notice goes to every channel.
CHANNEL_NAME, EVERY_CHANNEL = r"[a-z0-9][a-z0-9_.-]{0,49}", "*"

# The notifier shortens a long notice by dropping whole sections.
SECTION_BREAK = "\n\n"
_AND_MORE = re.compile(r".* and (\d[\d,]{0,11}) more")

Severity = Literal["warning", "critical"]


@frozen
class Notice:
    title: str
    text: str
    severity: Severity = "critical"


def and_more(start: str, count: int) -> str:
    """A section that stands for `count` sections that were left out."""
    return f"{start} and {count:,} more"


def sections_covered(section: str) -> int:
    """The count in a section that `and_more` wrote, or 1 for any other section."""
    found = _AND_MORE.fullmatch(section)
    return int(found[1].replace(",", "")) if found else 1


def printable(text: str) -> str:
    """Escapes line breaks and control characters, with which a name could pass for other text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def span(seconds: float) -> str:
    """A length of time in round figures, such as "5 minutes"."""
    units = {"days": 86400, "hours": 3600, "minutes": 60}
    name, size = next(((n, s) for n, s in units.items() if seconds >= 2 * s), ("seconds", 1))
    return f"{seconds / size:.0f} {name}"


@frozen
class Admins:
    topic: Topic
    stack: str

    def notify(
        self, notice: Notice, incident: str, *, resolved: bool = False, channel: str = ""
    ) -> str:
        """Publishes the notice on the admin topic, and returns the SNS message id."""
        subject = re.sub(r"[^!-~]+", " ", f"[{self.stack}] {notice.title}")[:MAX_SUBJECT]
        text = f"{notice.title}\nStack: {self.stack}\n\n{notice.text}"[:MAX_TEXT]
        attributes = {
            "stack": self.stack,
            "severity": notice.severity,
            "incident": f"{self.stack}/{incident}",
            "state": "resolved" if resolved else "open",
            **({"channel": channel} if channel else {}),
        }
        return self.topic.publish(subject, text, attributes)
