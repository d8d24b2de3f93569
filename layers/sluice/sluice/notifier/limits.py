"""How much text each service accepts, and in which unit it counts."""

import json
from collections.abc import Callable

from apprise import NotifyBase, NotifyFormat, OverflowMode
from attrs import frozen

# Several Apprise plugins put the title before the text, with markup that they do not declare.
TITLE_MARKUP = 8
MAX_WHEN_SPLIT = 3000


def _utf8_bytes(text: str) -> int:
    return len(text.encode())


def _utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _json_bytes(text: str) -> int:
    return len(json.dumps(text))


@frozen
class Limit:
    size_of: Callable[[str], int] = _utf8_bytes
    """The default is bytes, which is safe whether the service counts bytes or characters."""
    maximum: int | None = None
    """It is set only where Apprise's own limit is wrong."""


LIMITS = {
    "NotifyDingTalk": Limit(_json_bytes, 19_000),  # 20,000 bytes for the whole request
    "NotifyDiscord": Limit(_utf16_units),
    "NotifyNtfy": Limit(maximum=4096),  # A longer message becomes an attachment.
    "NotifySlack": Limit(_utf16_units, 3000),
    "NotifyTelegram": Limit(_utf16_units),
    "NotifyWorkflows": Limit(_json_bytes, 26_000),  # Teams: 28 KB for the whole card
}


def fits(channel: NotifyBase, title: str, text: str) -> bool:
    """Measures what Apprise would send, after its escaping and markup."""
    limit = LIMITS.get(type(channel).__name__, Limit())
    maximum = limit.maximum or channel.body_maxlen
    if channel.overflow_mode == OverflowMode.SPLIT:  # The URL asks for several messages.
        maximum = max(maximum, MAX_WHEN_SPLIT)
    # Apprise has no public way to prepare a message without sending it.
    [prepared] = channel._build_send_calls(
        text, title, overflow=OverflowMode.UPSTREAM, body_format=NotifyFormat.TEXT
    )
    mentions = " ".join(getattr(channel, "ping", None) or [])  # Discord adds them to the text.
    return limit.size_of(prepared["title"] + prepared["body"] + mentions) + TITLE_MARKUP <= maximum
