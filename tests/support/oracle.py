"""What CloudFront does with a list of paths, worked out with none of Sluice's code."""

from urllib.parse import unquote


def urls_of(key):
    if key == "index.html":
        return ["/index.html", "/"]
    if key.endswith("/index.html"):
        return [f"/{key}", f"/{key[:-10]}", f"/{key[:-11]}"]
    return [f"/{key}"]


class Coverage:
    def __init__(self, paths):
        self._exact = {unquote(path) for path in paths if not path.endswith("*")}
        self._prefixes = [unquote(path[:-1]) for path in paths if path.endswith("*")]

    def covers(self, url):
        """This takes the stricter reading of AWS's guide, in which /dir/* misses /dir/."""
        return url in self._exact or any(
            url.startswith(prefix) and (url != prefix or prefix == "/" or not prefix.endswith("/"))
            for prefix in self._prefixes
        )

    def missed(self, keys):
        return [url for key in keys for url in urls_of(key) if not self.covers(url)]

    def evicted(self, keys):
        return sum(any(map(self.covers, urls_of(key))) for key in keys)
