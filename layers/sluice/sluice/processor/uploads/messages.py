"""Turns rows into messages for the job queue. `sluice preview` groups rows in the same way."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from attrs import evolve

from sluice.letters import Cause
from sluice.ports import Attribute, Message, Outgoing, Upload
from sluice.processor.batches import bundles
from sluice.processor.files import repairs
from sluice.processor.files.rows import REFUSED_BY_SQS, Row
from sluice.processor.payload import RowOrigin
from sluice.processor.uploads import accounting
from sluice.processor.uploads.state import Result, UploadReport
from sluice.processor.uploads.tickets import Ticket
from sluice.sqs_limits import MAX_BYTES, fits, size_of

ROOM_FOR_A_TICKET = 256
# It is not JSON, so a release that does not know such a message would not post it.
UNREADABLE_ROWS = "Some rows of an upload cannot be read."


def for_rows(report: UploadReport, rows: Iterable[tuple[int, Row]]) -> Iterator[Outgoing]:
    """A bundle depends only on its rows' indexes, so it is the same if it is queued again."""
    feed = report.feed
    for _, found in groupby(rows, lambda pair: pair[0] // feed.rows_in_a_message):
        for ticket, body, attributes in _for_one_bundle(report, found):
            if all(index in feed.tried for index in ticket.indexes):
                continue
            attributes |= ticket.as_attributes()
            if not report.group:
                yield Outgoing(body, attributes)
                continue
            # The rows have a group of their own, as later jobs wait in the group of their event.
            # A restart begins a new one, so that no withdrawn message can block it.
            group = f"sluice.upload:{report.id}:{feed.restarted_in}"
            yield Outgoing(
                body, attributes, group, f"{group}:{feed.generation}:{ticket.indexes[0]}"
            )


def line_of(row: Row, upload_id: str, upload: Upload) -> bundles.Line | None:
    """Returns None for a row that cannot become a job."""
    if row.problem:
        return None
    text, attributes = row.text, RowOrigin(upload_id, upload, row.number).as_attributes()
    has_room = size_of(text, attributes) + ROOM_FOR_A_TICKET <= MAX_BYTES
    return bundles.Line(row.number, text) if has_room and fits(text, attributes) else None


def letter_for(
    report: UploadReport, index: int, row: Row, message: Message
) -> tuple[Message, Cause, Result]:
    """For a row that cannot become a job. `message` is the one that stands for it."""
    origin = RowOrigin(report.id, report.source, row.number)
    ticket = Ticket(report.name, (index,), row=row.number)
    attributes = origin.as_attributes() | ticket.as_attributes() | repairs.attributes_of(row)
    problem = row.problem or REFUSED_BY_SQS
    cause = Cause("bad-row", f"{problem} (row {row.number} of {origin.upload})", attempts=0)
    letter = evolve(message, id=origin.key, body=row.text, attributes=attributes)
    return letter, cause, accounting.failure(evolve(cause, detail=problem), row.number)


def _for_one_bundle(
    report: UploadReport, rows: Iterable[tuple[int, Row]]
) -> Iterator[tuple[Ticket, str, dict[str, Attribute]]]:
    """Large rows need several messages."""
    upload = report.source
    ticket, size = Ticket(report.name, (), report.feed.generation), report.feed.bundle_size
    indexes: dict[int, int] = {}
    unreadable: list[int] = []

    def lines() -> Iterator[bundles.Line]:
        for index, row in rows:
            if line := line_of(row, report.id, upload):
                indexes[row.number] = index
                yield line
            else:
                unreadable.append(index)

    for bundle in bundles.pack(lines(), report.feed.rows_in_a_message):
        own = evolve(ticket, indexes=tuple(indexes[line.number] for line in bundle))
        if size and size_of(body := bundles.body_of(bundle), {}) <= bundles.MAX_BODY_BYTES:
            yield own, body, bundles.attributes_of(bundles.Origin(report.id, upload))
        else:
            [line] = bundle
            origin = RowOrigin(report.id, upload, line.number)
            yield evolve(own, row=line.number), line.text, origin.as_attributes()
    if unreadable:
        yield evolve(ticket, indexes=tuple(unreadable), are_unreadable=True), UNREADABLE_ROWS, {}
