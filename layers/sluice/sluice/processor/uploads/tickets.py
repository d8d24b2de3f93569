"""The attributes that tie a message to its upload's report."""

import uuid

from attrs import evolve, frozen

from sluice import records
from sluice.letters import TICKET
from sluice.ports import Attribute, Message, Outgoing, Queue, SluiceError, is_fifo

WAKE_UP = "sluice.wake-up"


@records.stored("upload-ticket")
@frozen
class Ticket:
    """It stays on a row's letter even if that is edited, so a corrected row is counted too."""

    report: str
    """The report's name."""
    indexes: tuple[int, ...]
    """One for each record in the message."""
    generation: int | None = None
    """It is None on a letter."""
    row: int = 0
    """The row's number, if the message is a single job."""
    are_unreadable: bool = False
    """True if the message only stands for rows that must be dead-lettered."""

    @property
    def upload_id(self) -> str:
        return self.report.partition("|")[2]

    def as_attributes(self) -> dict[str, Attribute]:
        return {TICKET: Attribute("String", records.dumps(self))}


@frozen
class Source:
    """Where a record in a call came from."""

    key: str
    """The record's idempotency key."""
    upload_id: str = ""
    """It is empty for a job that has no report."""
    row: int = 0
    """The row's number, or 0 for a file that is sent whole."""


def ticket_of(message: Message) -> Ticket | None:
    """A job whose ticket is damaged is still sent, but is not counted."""
    try:
        return records.loads(str(message.attributes[TICKET].value), Ticket)
    except (KeyError, SluiceError):
        return None


def row_of(message: Message) -> int:
    return ticket.row if (ticket := ticket_of(message)) else 0


def as_letter(message: Message) -> Message:
    """A retried letter is sent although its row has a result. A repeated message is not."""
    ticket = ticket_of(message)
    attributes = evolve(ticket, generation=None).as_attributes() if ticket else {}
    return evolve(message, attributes={**message.attributes, **attributes})


def wake_up(queue: Queue) -> None:
    """Sends a message that only makes the processor look at the open uploads.

    Its body is not JSON, so a release that does not know it would not post it.
    """
    group = unique = f"{WAKE_UP}:{uuid.uuid4().hex}" if is_fifo(queue) else None
    attributes = {WAKE_UP: Attribute("String", "1")}
    queue.send_many([Outgoing("Feed the open uploads.", attributes, group, unique)])
