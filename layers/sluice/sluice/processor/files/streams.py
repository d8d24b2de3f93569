"""From an upload's chunks of bytes to its text: unpacks gzip, and names what is not a table."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from sluice.processor.files.model import MAX_FILE_BYTES, BadFile, WrongEncoding

HEAD = 64 * 1024
BLOCK = 256 * 1024
MAX_LINES = 20_000_000  # Otherwise a small gzip file of blank lines could take minutes.

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
_UNPACK = "Upload the file that is in it, as it is or packed with gzip."
_EXPORT = "Save it as .xlsx or CSV."
_UNREADABLE = {
    rb"\xd0\xcf\x11\xe0": "It is an old .xls workbook, or a workbook with a password. "
    "Save it as .xlsx without a password, or as CSV.",
    rb"\x1f\x8b": "It was packed with gzip twice. Pack it once.",
    rb"PK\x05\x06": "It is an empty zip archive.",
    rb".{257}ustar[\0 ][0 ][0\0]": f"It is a tar archive. {_UNPACK}",
    rb"BZh\d1AY&SY": f"It is packed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ": f"It is packed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"It is packed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a": f"It is a 7z or RAR archive. {_UNPACK}",
    rb"PAR1\x15": "It is a Parquet file. Export it as CSV or JSON Lines.",
    rb"%PDF-": "It is a PDF file. To send files whole, set `payload` to bytes.",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)[\s>]": f"It is XML or HTML. {_EXPORT}",
}
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns the first bytes, and all of the chunks."""
    head, rest = b"", iter(chunks)
    while len(head) < HEAD and (chunk := next(rest, None)) is not None:
        head += chunk
    return head[:HEAD], chain([head], rest)


def gunzipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=io.BufferedReader(_Stream(chunks))) as file:
            while block := file.read(BLOCK):
                if file.tell() > MAX_FILE_BYTES:
                    raise BadFile(f"It unpacks to more than {MAX_FILE_BYTES >> 20} MiB. Split it.")
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise BadFile("Its gzip data is cut off or damaged. Pack and upload it again.") from None


def refuse_other_formats(head: bytes) -> None:
    for signature, cause in _UNREADABLE.items():
        if re.match(signature, head, re.DOTALL):
            raise BadFile(cause)


class Text:
    """A file's text. Reading it raises WrongEncoding at the first piece that is not text."""

    def __init__(self, chunks: Iterable[bytes], encoding: str, max_line: int) -> None:
        codec = "utf-8-sig" if encoding == "utf-8" else encoding
        source = io.BufferedReader(_Stream(chunks))
        self._file = io.TextIOWrapper(source, codec, "surrogateescape", "")
        self._encoding, self.max_line, self._lines = encoding, max_line, 0

    def line(self) -> str:
        """A line that is longer than `max_line` comes in pieces."""
        self._lines += 1
        if self._lines > MAX_LINES:
            raise BadFile(f"It has more than {MAX_LINES:,} lines.")
        try:
            line = self._file.readline(self.max_line)
        except UnicodeError:
            raise WrongEncoding("It", self._encoding) from None
        if ("\0" in line or not line.isascii()) and _NOT_TEXT.search(line):
            subject = f"Line {self._lines}" + " has a NUL character, so it" * ("\0" in line)
            raise WrongEncoding(subject, self._encoding)
        return line

    def next_filled(self) -> tuple[int, str]:
        """Returns the next line that is not blank, with its number. At the end, it is empty."""
        while (line := self.line()).isspace():
            pass
        return self._lines, line

    def lines(self, *taken: tuple[int, str]) -> Iterator[tuple[int, str]]:
        """Yields the numbered lines that were already taken, and then the rest."""
        for number, line in chain(taken, enumerate(iter(self.line, ""), self._lines + 1)):
            if len(line) >= self.max_line:
                raise BadFile(f"Line {number} has {self.max_line:,} characters or more.")
            yield number, line

    def block(self) -> str:
        try:
            if not _NOT_TEXT.search(block := self._file.read(BLOCK)):
                return block
        except UnicodeError:
            pass
        raise WrongEncoding("It", self._encoding)


class _Stream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
