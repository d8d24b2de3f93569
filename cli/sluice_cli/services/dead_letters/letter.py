"""One letter in full, and its correction."""

import json

from attrs import evolve

from sluice.documents import as_json
from sluice.inspector.envelopes import readable
from sluice.inspector.grouping import masked_or_hidden
from sluice.inspector.outgoing import Edit
from sluice.letters import attributes_as_json, senders_attributes
from sluice.masking import masked_body
from sluice.masking.text import MAX_LENGTH
from sluice.ports import SluiceError
from sluice.processor.files.rows import REFUSED_BY_SQS
from sluice_cli.services.dead_letters import exports, search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.dead_letters.views import LetterView, letter_view


def find(service: DeadLetterService, key: str) -> search.Found:
    wanted = search.Filter(keys=(key,))
    groups = [each for each in service.groups() if each.id == search.group_of_key(key)]
    if not (found := list(search.search(service, groups, wanted))):
        raise SluiceError("This letter is no longer there. It has been retried or discarded.")
    return found[0]


def view_of(service: DeadLetterService, found: search.Found, *, reveal: bool) -> LetterView:
    """Masking also shortens the text."""
    view, envelope = letter_view(service, found, MAX_LENGTH), found.letter.envelope
    if not reveal:
        return view
    body = readable(found.letter.message, envelope)
    return evolve(view, cause=envelope.cause, trace=envelope.trace, body=body)


def attributes_of(found: search.Found, *, reveal: bool) -> str:
    """The sender's own, as a JSON object. It is empty if there are none."""
    attributes = attributes_as_json(senders_attributes(found.letter.envelope.attributes))
    own = {name: each.get("text", each) for name, each in attributes.items()}
    text = json.dumps(own, ensure_ascii=False) if own else ""
    return text if reveal else masked_or_hidden(masked_body, text, MAX_LENGTH)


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
