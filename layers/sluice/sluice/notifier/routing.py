"""Decides which channels get a notice."""

import hashlib

from attrs import frozen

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


def channels_of(settings: Settings, severity: str) -> list[Channel]:
    """A URL that is in both settings is one channel."""
    lists = {"urls": settings.urls}
    if severity == "critical":
        lists["page_urls"] = settings.page_urls
    by_url = {
        url: Channel(
            f"Channel {number} of {name} ({url.partition(':')[0][:20]})", f"{name}-{number}", url
        )
        for name, urls in lists.items()
        for number, url in enumerate(urls, 1)
    }
    return list(by_url.values())


def pagers_not_in(channels: list[Channel], settings: Settings) -> list[Channel]:
    """The other channels that a critical notice would have reached."""
    urls = {channel.url for channel in channels}
    return [each for each in channels_of(settings, "critical") if each.url not in urls]
