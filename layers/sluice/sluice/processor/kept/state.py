"""The stored answers in the archive bucket.

    answers/ID/ROW           the answer for one row of an upload, or for row 0 if it is sent whole
    answers/ID/ROW-DIGEST    the answer for several rows, of which ROW is the first
    answers/jobs/KEY         the answer for a job that has no upload
    answers/batches/DIGEST   the answer for several such jobs, to which each job's object points

An object is one line of JSON, which is an `Answer`, followed by the body's own bytes. A body is
never encoded, so storing it takes little more memory than receiving it.
"""

import hashlib
from collections.abc import Iterator, Sequence
from itertools import chain
from urllib.parse import quote

from attrs import evolve, frozen

from sluice import records
from sluice.jobs.keys import digest
from sluice.ports import Archive
from sluice.processor.uploads.tickets import Source

PREFIX = "answers/"
LONGEST_NAME = 120  # A batch's progress may hold a thousand names.


@frozen
class Covered:
    """A record that the API accepted in the call."""

    key: str
    row: int
    position: int
    """Its place among the call's items, from 0."""
    item_key: str | None = None


@records.stored("kept-answer")
@frozen
class Answer:
    at: float
    status: int | None
    """It is None for a value that `deliver` chose to keep."""
    headers: dict[str, str]
    records: tuple[Covered, ...]
    batch_size: int = 0
    """The number of items that were sent, or 0 if the request was not a batch."""
    has_masks: bool = False
    """True if a secret was replaced in the body."""
    body_in: str = ""
    """The object that holds the body, if this one does not."""


def name_of(sources: Sequence[Source]) -> str:
    """A call that is repeated replaces its own answer, and never that of other records."""
    first, is_alone = sources[0], len(sources) == 1
    if first.upload_id:
        rows = "" if is_alone else f"-{digest([each.row for each in sources])[:16]}"
        return f"{PREFIX}{first.upload_id}/{first.row:07}{rows}"
    if not is_alone:
        return f"{PREFIX}batches/{digest([each.key for each in sources])}"
    if len(name := quote(first.key, safe="")) > LONGEST_NAME:
        name = hashlib.sha256(first.key.encode()).hexdigest()
    return f"{PREFIX}jobs/{name}"


def link_to(name: str, record: int) -> str:
    """Points to one of an answer's `records`, for the later rows that repeat its key."""
    return name and f"{name}#{record}"


def target_of(link: str) -> tuple[str, int]:
    name, _, record = link.rpartition("#")
    return name, int(record)


@frozen
class Answers:
    _bucket: Archive

    def save(self, sources: Sequence[Source], answer: Answer, body: bytes) -> None:
        """`sources` has one entry for each of the answer's records."""
        name = name_of(sources)
        self._bucket.put_bytes(name, _first_line(answer).encode() + body)
        if len(sources) > 1 and not sources[0].upload_id:
            pointers = {
                name_of([source]): _first_line(evolve(answer, records=(own,), body_in=name))
                for source, own in zip(sources, answer.records, strict=True)
            }
            self._bucket.put_many(pointers)

    def load(self, name: str) -> tuple[Answer, bytes] | None:
        """Several threads may call this."""
        if (content := self._bucket.get_bytes(name)) is None:
            return None
        line, _, body = content.partition(b"\n")
        answer = records.loads(line.decode(errors="replace"), Answer)
        if not answer.body_in:
            return answer, body
        return (answer, shared[1]) if (shared := self.load(answer.body_in)) else None

    def names(self, upload_id: str) -> Iterator[str]:
        return chain.from_iterable(self._bucket.pages(f"{PREFIX}{upload_id}/"))


def _first_line(answer: Answer) -> str:
    return records.dumps(answer) + "\n"
