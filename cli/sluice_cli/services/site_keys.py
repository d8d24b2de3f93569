"""Reads a site's object keys, from a built site's folder or from a list in a file."""

import codecs
import filecmp
import os
import re
from pathlib import Path

from attrs import frozen

from sluice.ports import SluiceError
from sluice_cli.services.progress import Note, OnProgress, ignore

MAX_KEYS = 2_000_000
MAX_LIST_BYTES = 256 * 1024 * 1024

_QUOTED_BY_GIT = re.compile(r'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"')


@frozen
class Deploy:
    changed: frozenset[str]
    """The keys that were added, modified or removed."""
    present: frozenset[str]
    """The keys that exist after the deploy."""


def compare_folders(old_folder: Path, new_folder: Path, on_progress: OnProgress = ignore) -> Deploy:
    old, new = files_in(old_folder, on_progress), files_in(new_folder, on_progress)
    same = {key for key in old.keys() & new.keys() if filecmp.cmp(old[key], new[key], False)}
    return Deploy(frozenset(old.keys() | new.keys()) - same, frozenset(new))


def files_in(root: Path, on_progress: OnProgress = ignore) -> dict[str, Path]:
    """The files by key. It follows links, as `aws s3 sync` does, and leaves out `.git`."""
    if not root.is_dir():
        raise SluiceError(f"{root} is not a folder.")
    files = {}
    pending = [(root, "", frozenset[tuple[int, int]]())]
    while pending:
        folder, prefix, parents = pending.pop()
        status = folder.stat()
        if (identity := (status.st_dev, status.st_ino)) in parents:
            on_progress(Note(f"Skipping {folder}: it links to a folder that contains it."))
            continue
        for entry in list(os.scandir(folder)):
            path = Path(entry.path)
            if entry.name == ".git":
                continue
            if re.search("[\ud800-\udfff]", entry.name):
                raise SluiceError(f"The name of {path} is not UTF-8, so S3 cannot store it.")
            if path.is_dir():
                pending.append((path, f"{prefix}{entry.name}/", parents | {identity}))
            elif path.is_file():
                files[prefix + entry.name] = path
            else:
                on_progress(Note(f"Skipping {path}: it is a broken link, or not a file."))
        if len(files) > MAX_KEYS:
            raise SluiceError(f"{root} holds more than {MAX_KEYS:,} files.")
    return files


def read_list(path: Path) -> frozenset[str]:
    with path.open("rb") as file:
        data = file.read(MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES or data.count(b"\n") > MAX_KEYS:
        raise SluiceError(f"{path} has more than {MAX_KEYS:,} lines or {MAX_LIST_BYTES >> 20} MiB.")
    keys = set()
    for number, line in enumerate(data.splitlines(), 1):
        try:
            keys.add(_key(line.decode("utf-8-sig")))
        except UnicodeError:
            raise SluiceError(f"{path}, line {number}: not UTF-8. Save it as UTF-8.") from None
        except ValueError as error:
            raise SluiceError(f"{path}, line {number}: {error}") from None
    return frozenset(keys - {""})


def _key(line: str) -> str:
    """Accepts a line as `find .` or `git diff --name-only` prints it."""
    key = line.strip()
    if "\0" in key:
        raise ValueError("it holds a NUL. Give one key per line, saved as UTF-8.")
    if "\t" in key or re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d +\d", key):
        raise ValueError(f"{key[:100]!r} has several columns. Give the key alone.")
    if re.match(r"(s3|https?)://", key):
        raise ValueError(f"{key[:100]!r} is a URL. Give the key alone, such as docs/index.html.")
    if _QUOTED_BY_GIT.fullmatch(key):
        key = codecs.decode(key[1:-1].encode(), "unicode_escape").encode("latin-1").decode()
    return "" if key == "." else key.removeprefix("./").removeprefix("/")
