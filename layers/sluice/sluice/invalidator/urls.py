"""From object keys to the URLs under which CloudFront may have cached them.

URLs stay unencoded until a plan's paths are written, so that no wildcard ends inside an escape.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from urllib.parse import quote

from attrs import frozen

MAX_PATH = 4000  # CloudFront's limit, in characters.
_MAX_ESCAPED_CHARACTER = 12

# CloudFront refuses ~ and ', browsers write a space or + in several ways, and ? and * would be
# read as syntax. A path stops before the first of them and ends in a wildcard.
_UNSAFE_IN_PATH = re.compile(r"[~' +?*]")
# With letters, digits and _.- these are all that RFC 1738 does not call unsafe.
_LEFT_AS_IS = "/!$&(),:;=@"


@frozen
class Site:
    """How one distribution maps the bucket's keys to URLs."""

    origin_folders: tuple[str, ...] = ("",)
    """Origin paths as key prefixes: "" or "web/"."""
    index_document: str = "index.html"
    root_object: str = ""
    clean_urls: bool = False
    query_patterns: tuple[str, ...] = ()
    """Globs of the URLs that are cached once for each query string."""
    fallback_pages: tuple[str, ...] = ()
    """URLs of pages that answer for every route that has no object."""

    @property
    def overlap(self) -> int:
        """The most origins that serve one object."""
        folders = self.origin_folders
        return max(sum(map(folder.startswith, folders)) for folder in folders)

    def addresses(self, key: str) -> Iterator[list[str]]:
        """Yields the object's URLs for each origin that serves it.

        The first URL in each list is the object's own. The others are aliases, and prefixes of it.
        """
        for folder in self.origin_folders:
            if key.startswith(folder):
                url = "/" + key[len(folder) :]
                yield [url, *self._aliases(url)]

    def _aliases(self, url: str) -> list[str]:
        folder, _, name = url.rpartition("/")
        if name == self.index_document:
            aliases = [f"{folder}/", folder] if folder else ["/"]
        elif self.clean_urls and name.endswith(".html") and name != ".html":
            aliases = [url.removesuffix(".html")]
        else:
            aliases = []
        return [*aliases, "/"] if url[1:] == self.root_object else aliases


@frozen
class Targets:
    """What a plan must cover: each of the URLs, and every URL under each of the prefixes."""

    urls: frozenset[str]
    prefixes: frozenset[str]


def targets_of(site: Site, keys: Iterable[str], folders: Iterable[str] = ()) -> Targets:
    """`folders` are key prefixes, "" or ending in a slash, in which anything may have changed."""
    prefixes, implied = set(), set()
    for prefix in _folder_prefixes(site, folders):
        prefixes.add(_safe_prefix(prefix))
        if f"/{site.root_object}".startswith(prefix):
            implied.add("/")
        implied.update(page for page in site.fallback_pages if page.startswith(prefix))

    def exact_urls() -> Iterator[str]:
        """This is a generator because a large burst has hundreds of thousands of URLs."""
        for url in chain(
            implied, (u for key in keys for each in site.addresses(key) for u in each)
        ):
            if url in site.fallback_pages:
                prefixes.add("/")
            elif (start := _safe_prefix(url)) != url:
                prefixes.add(start)
            elif site.query_patterns and any(fnmatchcase(url, p) for p in site.query_patterns):
                prefixes.add(url.removesuffix("/") or "/")
            else:
                yield url

    urls = frozenset(exact_urls())
    if "/" in prefixes:
        return Targets(frozenset(), frozenset({"/"}))
    return Targets(urls, frozenset(prefixes))


def wildcard_covers(prefix: str, url: str) -> bool:
    """Whether `prefix*` is sure to cover the URL. `/dir/*` may miss `/dir/` itself."""
    return url.startswith(prefix) and not (url == prefix != "/" and prefix.endswith("/"))


def encode(url: str) -> str:
    return quote(url, safe=_LEFT_AS_IS)


def _folder_prefixes(site: Site, folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        for origin in site.origin_folders:
            if origin.startswith(folder):
                yield "/"
            elif folder.startswith(origin):
                yield "/" + folder[len(origin) : -1]


def _safe_prefix(url: str) -> str:
    if unsafe := _UNSAFE_IN_PATH.search(url):
        url = url[: unsafe.start()]
    always_fits = (MAX_PATH - 1) // _MAX_ESCAPED_CHARACTER
    if len(url) > always_fits and len(encode(url)) >= MAX_PATH:
        return url[:always_fits]
    return url
