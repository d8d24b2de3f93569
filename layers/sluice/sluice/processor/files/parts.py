"""Streams the XML parts of a workbook, which is a zip archive.

openpyxl's read-only mode keeps every shared string and something of every row in memory, and it
reads a formula without a result as an empty cell. So the parts are read here.
"""

import posixpath
import sqlite3
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from zipfile import ZipFile

from sluice.processor.files import escapes
from sluice.processor.files.model import BadFile

MAX_UNPACKED_BYTES = 512 * 1024 * 1024  # About what one invocation has the time to read.
MAX_STRINGS_BYTES = 200 * 1024 * 1024  # They share the function's 512 MB of disk with the file.
MAX_ELEMENT_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
STRINGS_IN_MEMORY = 50_000
CHARACTERS_IN_MEMORY = 2_000_000
BLOCK = 32 * 1024


class _Builder(TreeBuilder):
    def doctype(self, name: str, pubid: str, system: str) -> None:
        raise ValueError("A workbook has no document type, whose entities could fill the memory.")


def elements(archive: ZipFile, part: str, *names: str) -> Iterator[Element]:
    """Yields each element that has one of these names, and keeps no element that has ended."""
    builder = _Builder()
    holder, parser, pending = builder.start("", {}), XMLParser(target=builder), 0
    with archive.open(part) as file:
        while block := file.read(BLOCK):
            parser.feed(block)
            if (pending := pending + len(block)) > MAX_ELEMENT_BYTES:
                raise BadFile(f"One of its rows takes more than {MAX_ELEMENT_BYTES >> 20} MiB.")
            node, depth = holder, 0
            while len(node) and name_of(node) not in names:
                if (depth := depth + 1) > MAX_DEPTH:
                    raise ValueError("No workbook is nested this deeply.")
                ended, last = node[:-1], node[-1]  # Only the last child can still be open.
                del node[:-1]
                node, pending = last, 0 if ended else pending
                yield from _named(ended, names)
    parser.close()
    yield from _named(list(holder), names)


def _named(nodes: list[Element], names: tuple[str, ...]) -> Iterator[Element]:
    for node in nodes:
        yield from [node] if name_of(node) in names else _named(list(node), names)


def name_of(node: Element) -> str:
    """The namespace is left out, because the strict form of the standard uses other ones."""
    return node.tag.rpartition("}")[2]


def related(archive: ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """Returns the kind and the name of each part that this one refers to, by its id."""
    folder, name = posixpath.split(part)
    spellings = {each.lower(): each for each in archive.namelist()}
    found = {}
    for link in elements(archive, posixpath.join(folder, "_rels", f"{name}.rels"), "Relationship"):
        path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        kind = link.attrib["Type"].rpartition("/")[2]
        found[link.attrib["Id"]] = kind, spellings.get(path.lower(), path)
    return found


def text_of(node: Element) -> str:
    """Joins the runs of a text with several fonts, and leaves out its phonetic guides."""
    text = ""
    for child in node:
        if child.tag.endswith("}t"):
            text += child.text or ""
        elif child.tag.endswith("}r"):
            text += child.findtext(f"{child.tag[:-1]}t", "")
    return escapes.without_codes(text)


class SharedStrings:
    """The texts to which cells refer by number. Those that recur tend to come first."""

    def __init__(self, archive: ZipFile, part: str | None) -> None:
        if part and archive.getinfo(part).file_size > MAX_STRINGS_BYTES:
            raise BadFile(f"Its texts unpack to more than {MAX_STRINGS_BYTES >> 20} MiB. Split it.")
        texts, size = map(text_of, elements(archive, part, "si") if part else ()), 0
        self._first: list[str] = []
        for text in texts:
            self._first.append(text)
            size += len(text)
            if size > CHARACTERS_IN_MEMORY or len(self._first) == STRINGS_IN_MEMORY:
                break
        self._rest = sqlite3.connect("", check_same_thread=False)  # This makes a temporary file.
        self._rest.execute("CREATE TABLE texts (number INTEGER PRIMARY KEY, text BLOB)")
        encoded = (text.encode(errors="surrogatepass") for text in texts)
        self._rest.executemany(
            "INSERT INTO texts VALUES (?, ?)", enumerate(encoded, len(self._first))
        )

    def __getitem__(self, number: int) -> str:
        if 0 <= number < len(self._first):
            return self._first[number]
        found = self._rest.execute("SELECT text FROM texts WHERE number = ?", [number]).fetchall()
        return str(found[0][0], errors="surrogatepass")

    def close(self) -> None:
        self._rest.close()
