import re

from attrs import frozen

from sluice.settings import Reader, setting

MAX_URLS = 10


def _urls(text: str) -> tuple[str, ...]:
    """A URL may contain commas, so a comma is a separator only if another URL follows it."""
    entries = re.split(r"""[\s,;]+(?=["']?[A-Za-z][\w+.-]*://)""", text)
    urls = tuple(dict.fromkeys(url for each in entries if (url := each.strip("\"',; \t\r\n"))))
    if len(urls) > MAX_URLS or not all("://" in url for url in urls):
        raise ValueError("not a list of URLs")
    return urls


URLS = Reader(
    _urls, f"up to {MAX_URLS} Apprise URLs, separated by commas or newlines", is_secret=True
)


@frozen
class Settings:
    urls: tuple[str, ...] = setting(
        URLS, "", description="Apprise URLs of the channels that get every notice"
    )
    page_urls: tuple[str, ...] = setting(
        URLS, "", description="Apprise URLs of the channels that get only critical notices"
    )
