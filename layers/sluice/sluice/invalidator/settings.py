from fnmatch import fnmatchcase

from attrs import frozen

from sluice.settings import (
    SWITCH,
    SWITCH_OR_AUTO,
    Reader,
    duration,
    setting,
    split_list,
    whole_number,
)

MOST_PATHS = 3000  # CloudFront's limits on what may be in progress, as its older guides give them
MOST_WILDCARDS = 15


def _file_name(text: str) -> str:
    name = text.removeprefix("/")
    if not name or "/" in name:
        raise ValueError(text)
    return name


def _globs(text: str) -> tuple[str, ...]:
    globs = []
    for entry in split_list(text):
        if "{" in entry or "}" in entry:  # Its commas have just been taken for separators.
            raise ValueError(text)
        glob = entry.removeprefix("./").removeprefix("/") + ("*" if entry.endswith("/") else "")
        globs.append(glob)
        if glob.startswith("**/"):
            globs.append(glob.removeprefix("**/"))
    return tuple(globs)


FILE_NAME = Reader(_file_name, "a file name with no folder, such as index.html")
GLOBS = Reader(_globs, "globs without braces, split by commas or lines, such as *.map, logs/*")


@frozen
class Settings:
    quiet: float = setting(
        duration("0s", "10m"), "30s", description="The silence that ends a burst"
    )
    max_wait: float = setting(
        duration("0s", "1h"), "10m", description="The longest that a change waits for silence"
    )
    max_paths: int = setting(whole_number(1, MOST_PATHS), "15", description="Paths in one request")
    # Some names can only be reached by a wildcard, so there must be one to spend.
    max_wildcards: int = setting(
        whole_number(1, MOST_WILDCARDS), "5", description="How many of them may be wildcards"
    )
    index_document: str = setting(
        FILE_NAME, "index.html", description="The file that serves a folder"
    )
    clean_urls: bool | None = setting(
        SWITCH_OR_AUTO, "auto", description="about.html also serves /about"
    )
    single_page_app: bool | None = setting(
        SWITCH_OR_AUTO, "auto", description="One page answers every route"
    )
    ignore: tuple[str, ...] = setting(GLOBS, "", description="Keys to leave out")
    skip_identical: bool = setting(
        SWITCH, "false", description="An upload with the last ETag is no change"
    )

    def ignores(self, key: str) -> bool:
        return any(fnmatchcase(key, glob) for glob in self.ignore)
