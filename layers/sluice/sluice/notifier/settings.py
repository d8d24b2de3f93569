import re

from attrs import frozen

from sluice.notices import CHANNEL_NAME
from sluice.settings import Invalid, Reader, setting

MAX_URLS = 10
MAX_CHANNELS = 50


def _urls(text: str) -> tuple[str, ...]:
    """A URL may contain commas, so a comma is a separator only if another URL follows it."""
    entries = re.split(r"""[\s,;]+(?=["']?[A-Za-z][\w+.-]*://)""", text)
    urls = tuple(dict.fromkeys(url for each in entries if (url := each.strip("\"',; \t\r\n"))))
    if len(urls) > MAX_URLS or not all("://" in url for url in urls):
        raise ValueError("not a list of URLs")
    return urls


URLS = Reader(
    _urls,
    f"up to {MAX_URLS} Apprise URLs, separated by commas or newlines",
    is_secret=True,
    is_list=True,
)


def _channels(text: str) -> tuple[tuple[str, str], ...]:
    """Returns each URL with the name of its channel. A name may be given more than once."""
    start = (
        rf"""(?:^|[\s,;]+)({CHANNEL_NAME})(?:[ \t]*[=:][ \t]*|[ \t]+)(?=["']?[a-z][\w+.-]*://)"""
    )
    before, *rest = re.split(start, text, flags=re.IGNORECASE)
    if before:
        raise Invalid("each URL needs a name before it")
    pairs = zip(rest[::2], rest[1::2], strict=True)
    found = tuple((name.lower(), url) for name, urls in pairs for url in _urls(urls))
    if len(found) > MAX_CHANNELS or any(re.search(r"\s", url) for _, url in found):
        raise ValueError("not a list of channels")
    return found


CHANNELS = Reader(
    _channels,
    f"up to {MAX_CHANNELS} entries such as payments=slack://…, separated by commas or newlines",
    is_secret=True,
    is_list=True,
)


@frozen
class Settings:
    urls: tuple[str, ...] = setting(
        URLS,
        "",
        description="Apprise URLs of the channels that get every notice that is not routed",
    )
    page_urls: tuple[str, ...] = setting(
        URLS, "", description="Apprise URLs of the channels that get only critical notices"
    )
    channels: tuple[tuple[str, str], ...] = setting(
        CHANNELS, "", description="Named channels, to which the inspector's rules route digests"
    )
