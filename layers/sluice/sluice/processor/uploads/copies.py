"""Sluice's own copy of a file's rows, at `uploads/ID/PART.json` in the archive bucket.

A part holds up to a thousand rows in the file's order. It names the columns once, so long column
names do not make the copy larger than the file.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import frozen

from sluice import records
from sluice.ports import Archive, SluiceError
from sluice.processor.files.rows import Row
from sluice.processor.uploads.state import UploadReport

PREFIX = "uploads/"
PART_ROWS = 1000
PART_CHARACTERS = 500_000


@records.stored("upload-part")
@frozen
class Part:
    first: int
    """The index of its first row."""
    columns: tuple[str, ...]
    packed: str
    """Its rows as JSON. Converting each cell through `records` would take several times as long."""

    def rows(self) -> list[Row]:
        found: list[Any] = json.loads(self.packed)
        return [Row(n, raw, problem, self.columns, cells) for n, raw, problem, cells in found]


def in_parts(rows: Iterable[Row]) -> Iterator[list[Row]]:
    part: list[Row] = []
    size = 0
    for row in rows:
        part.append(row)
        size += row.size
        if len(part) == PART_ROWS or size >= PART_CHARACTERS:
            yield part
            part, size = [], 0
    if part:
        yield part


class Copies:
    def __init__(self, bucket: Archive) -> None:
        self._bucket = bucket
        self._latest: tuple[str, int, list[Row]] = ("", 0, [])
        """The upload, first index and rows of the part that `rows` read last."""

    def save(self, id_: str, number: int, first: int, rows: list[Row]) -> None:
        fields = [(row.number, row.raw, row.problem, row.cells) for row in rows]
        part = Part(first, rows[0].columns, json.dumps(fields, separators=(",", ":")))
        self._bucket.put_many({_key(id_, number): records.dumps(part)})

    def part(self, report: UploadReport, number: int) -> Part:
        """Several threads may call this."""
        if (text := self._bucket.get(key := _key(report.id, number))) is None:
            raise SluiceError(f"The copy of {report.upload} lacks s3://{self._bucket.name}/{key}.")
        return records.loads(text, Part)

    def rows(self, report: UploadReport, indexes: Iterable[int]) -> Iterator[tuple[int, Row]]:
        for index in indexes:
            id_, first, rows = self._latest
            if id_ != report.id or not first <= index < first + len(rows):
                self._latest = _, first, rows = report.id, *self._find(report, index)
            yield index, rows[index - first]

    def _find(self, report: UploadReport, index: int) -> tuple[int, list[Row]]:
        """An interpolation search. Unless large rows make parts short, its first guess is right."""
        assert report.copy
        low, first, high, stop = 0, 0, report.copy.parts, report.copy.rows
        while True:
            by_share = (index - first) * (high - low - 1) // (stop - first)
            part = self.part(report, number := low + max(by_share, (index - first) // PART_ROWS))
            if index < part.first:
                high, stop = number, part.first
            elif index < part.first + len(rows := part.rows()):
                return part.first, rows
            else:
                low, first = number + 1, part.first + len(rows)


def _key(id_: str, number: int) -> str:
    return f"{PREFIX}{id_}/{number:05}.json"
