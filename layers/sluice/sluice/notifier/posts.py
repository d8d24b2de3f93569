"""Turns any message on the admin topic into a post: a notice that is safe to send to a channel."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from sluice.notices import ABOUT_NOTIFIER, DIGEST
from sluice.notifier.events import SnsMessage

MAX_TITLE = 150
MAX_INCIDENT_KEY = 255  # The limit of PagerDuty's `dedup_key`.

# Apprise turns <!channel> and <url|label> back into markup after it has escaped them, and chat
# clients make links and mentions of plain text. Look-alike characters prevent both.
_LOOK_ALIKES = str.maketrans({"<": "\u2039", ">": "\u203a", "@": "\uff20"})
_LINK = re.compile(r":(?=//)|(?<=www)\.|(?<=mailto):", re.IGNORECASE)


@frozen
class Post:
    title: str
    text: str
    severity: str
    incident: str
    is_resolved: bool
    id: str = ""
    alerts: tuple[int, ...] = (0,)
    """A resolution closes all these alerts. Any other post raises the last and closes the rest."""

    @property
    def alerts_to_close(self) -> tuple[int, ...]:
        return self.alerts if self.is_resolved else self.alerts[:-1]

    @property
    def is_about_notifier(self) -> bool:
        return bool(re.search(rf"/{ABOUT_NOTIFIER}(/|$|-failing$)", self.incident))

    @property
    def can_be_resolved(self) -> bool:
        """No resolution follows a digest of dead letters, or a message that names no incident."""
        return not re.fullmatch(rf"[^/]+/(({ABOUT_NOTIFIER}/)?{DIGEST}|message/.*)", self.incident)


def from_message(message: SnsMessage, stack: str) -> Post | None:
    """Returns no post for an alarm that turns OK without having been raised, as a new one does."""
    with suppress(KeyError, RecursionError, TypeError, ValueError):
        return _from_alarm(json.loads(message.text), stack)
    attributes = message.attributes
    title = message.subject or f"[{stack}] Notice"
    post = _post(
        title,
        message.text,
        attributes.get("severity", "warning"),
        attributes.get("incident", f"{stack}/message/{message.id}"),
        is_resolved=attributes.get("state") == "resolved",
    )
    return evolve(post, id=message.id)


def with_unknown_channel(post: Post, name: str) -> Post:
    remark = f"This was routed to {name[:50]}, which is not in the setting notifier/channels."
    return evolve(post, text=f"{_without_markup(remark)}\n{post.text}")


def _from_alarm(fields: Any, stack: str) -> Post | None:
    name, is_raised = str(fields["AlarmName"]), fields["NewStateValue"] != "OK"
    if not is_raised and fields.get("OldStateValue") != "ALARM":
        return None
    advice = fields.get("AlarmDescription") if is_raised else "No action is needed."
    parts = [advice, fields.get("NewStateReason"), f"Stack: {stack}"]
    return _post(
        f"[{stack}] {'Alarm' if is_raised else 'Resolved'}: {name}",
        "\n\n".join(str(part) for part in parts if part),
        "critical" if fields["NewStateValue"] in ("ALARM", "OK") else "warning",
        f"{stack}/alarm/{name.removeprefix(f'{stack}-')}",
        is_resolved=not is_raised,
    )


def _post(title: str, text: str, severity: str, incident: str, *, is_resolved: bool) -> Post:
    incident = incident[:MAX_INCIDENT_KEY]
    head = f"Severity: {severity[:20]}. Incident: {incident}"
    return Post(
        _without_markup(" ".join(title.split()))[:MAX_TITLE],
        _without_markup(f"{head}\n{text}"),
        severity,
        incident,
        is_resolved,
    )


def _without_markup(text: str) -> str:
    text = _LINK.sub(r"[\g<0>]", text.translate(_LOOK_ALIKES)).replace("](", "] (")
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


Send = Callable[[str, Post], str | None]
"""Sends a post to a channel's URL. If that fails, it returns the reason."""
