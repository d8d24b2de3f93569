import re

from attrs import frozen

from sluice.settings import Reader, setting

MOST_URLS = 10


def _urls(text: str) -> tuple[str, ...]:
    """A URL may hold commas of its own, so only one that is followed by another URL splits."""
    entries = re.split(r"""[\s,;]+(?=["']?[A-Za-z][\w+.-]*://)""", text)
    urls = tuple(dict.fromkeys(url for each in entries if (url := each.strip("\"',; \t\r\n"))))
    if len(urls) > MOST_URLS or not all("://" in url for url in urls):
        raise ValueError("not a list of URLs")
    return urls


URLS = Reader(_urls, f"up to {MOST_URLS} Apprise URLs, split by commas or lines", is_secret=True)


@frozen
class Settings:
    urls: tuple[str, ...] = setting(URLS, "", description="Channels for every notice")
    page_urls: tuple[str, ...] = setting(URLS, "", description="Channels for critical notices")
