"""Decides which channels get a notice."""

import hashlib
from collections.abc import Sequence

from attrs import frozen

from sluice.notices import EVERY_CHANNEL
from sluice.notifier.settings import Settings


@frozen
class Channel:
    name: str
    """For people. It shows only the scheme of the URL, because the rest is a secret."""
    position: str
    """Its setting and its number there, such as `urls-2`."""
    url: str

    @property
    def id(self) -> str:
        return hashlib.sha256(self.url.encode()).hexdigest()[:12]


def channels_of(settings: Settings, severity: str, routed_to: str = "") -> list[Channel]:
    """A URL that is in several settings is one channel.

    A notice that is routed to an unknown name goes to `urls`, so that it is not lost.
    """
    lists: dict[str, Sequence[str]] = {}
    if not is_named(routed_to, settings):
        lists["urls"] = settings.urls
    if severity == "critical":
        lists["page_urls"] = settings.page_urls
    for name, _ in settings.channels:
        if routed_to in (name, EVERY_CHANNEL):
            lists[f"channels.{name}"] = [url for each, url in settings.channels if each == name]
    by_url = {
        url: Channel(
            f"Channel {number} of {name} ({url.partition(':')[0][:20]})", f"{name}-{number}", url
        )
        for name, urls in lists.items()
        for number, url in enumerate(urls, 1)
    }
    return list(by_url.values())


def is_named(name: str, settings: Settings) -> bool:
    return any(name == each for each, _ in settings.channels)


def pagers_not_in(channels: list[Channel], settings: Settings) -> list[Channel]:
    """The other channels that a critical notice would have reached."""
    urls = {channel.url for channel in channels}
    return [each for each in channels_of(settings, "critical") if each.url not in urls]
