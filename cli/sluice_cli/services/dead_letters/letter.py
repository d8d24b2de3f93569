"""One letter in full, and its correction."""

import json

from attrs import frozen

from sluice.documents import as_json
from sluice.inspector import digest, rows
from sluice.inspector.envelopes import readable
from sluice.inspector.grouping import masked_or_hidden, masked_trace
from sluice.inspector.outgoing import Edit
from sluice.inspector.state import archive_key
from sluice.letters import LABEL, ROW, TICKET, attributes_as_json
from sluice.masking import masked_body, masked_text
from sluice.masking.text import MAX_LENGTH
from sluice.ports import SluiceError
from sluice.processor.files.rows import REFUSED_BY_SQS
from sluice_cli.services.dead_letters import exports, search
from sluice_cli.services.dead_letters.service import DeadLetterService


class LetterGone(SluiceError):
    def __init__(self) -> None:
        super().__init__("This letter is no longer there. It has been retried or discarded.")


@frozen
class LetterText:
    cause: str
    trace: str
    body: str
    attributes: str
    """The sender's own, as a JSON object. It is empty if there are none."""
    archive: str
    file: str
    """The S3 URL of the upload, if the letter is one of its rows."""
    row: int


def find(service: DeadLetterService, key: str) -> search.Found:
    wanted = search.Filter(keys=(key,))
    groups = [each for each in service.groups() if each.id == search.group_of_key(key)]
    if not (found := list(search.search(service, groups, wanted))):
        raise LetterGone
    return found[0]


def text_of(service: DeadLetterService, found: search.Found, *, reveal: bool) -> LetterText:
    """Masking also shortens the text."""
    message, envelope = found.letter.message, found.letter.envelope
    own = {
        name: each.get("text", each)
        for name, each in attributes_as_json(envelope.attributes).items()
        if name not in (LABEL, ROW, TICKET)
    }
    cause, trace, body = envelope.cause, envelope.trace, readable(message, envelope)
    attributes = json.dumps(own, ensure_ascii=False) if own else ""
    if not reveal:
        cause, trace = masked_or_hidden(masked_text, cause, MAX_LENGTH), masked_trace(envelope)
        body, attributes = (
            masked_or_hidden(masked_body, t, MAX_LENGTH) for t in (body, attributes)
        )
    file, row = rows.origin_of(message) or ("", 0)
    archive = f"s3://{service.ports.archive.name}/{archive_key(found.entry.letter)}"
    return LetterText(cause, trace, body, attributes, archive, digest.shown_file(file), row)


def edit_of(found: search.Found, typed: str) -> Edit:
    """Raises SluiceError for a body that could not be sent, or that is probably a slip."""
    envelope = found.letter.envelope
    original = envelope.payload or ""
    body = _with_line_feeds(typed)  # A form sends each line break as CRLF, whatever it was given.
    if body == _with_line_feeds(original):
        body = original
    elif "\r\n" in original:
        body = body.replace("\n", "\r\n")
    if not body.strip():
        raise SluiceError("The body is empty. To get rid of the letter, discard it.")
    if isinstance(as_json(original), dict | list):
        try:
            json.loads(body)
        except (RecursionError, ValueError) as error:
            raise SluiceError(f"The body was JSON, and no longer is. {error}.") from None
    if not exports.fits_sqs(edit := Edit(body, envelope.attributes)):
        raise SluiceError(REFUSED_BY_SQS)
    return edit


def _with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
