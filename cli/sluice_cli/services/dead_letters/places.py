"""Says where a letter holds the text of a search.

The attributes that Sluice adds are full of field names, counts, times and random ids, which almost
any short value would match. So only a few of their values are searched.
"""

from collections.abc import Iterator

from attrs import evolve

from sluice.inspector import search_filter
from sluice.inspector.interpret import Letter
from sluice.inspector.rows import read_origin
from sluice.letters import is_own, label_of, senders_attributes
from sluice.ports import Message
from sluice_cli.services.find.matching import RANDOM_ID, Matcher, could_be_chance


def places_in(letter: Letter, typed: str, holds: Matcher) -> list[str]:
    """Their names, such as "body" and "cause", each once."""
    message, value = letter.message, typed.strip().lower()
    places = [place for place, text in _texts(letter) if holds(text)]
    if not could_be_chance(value) and any(id_.startswith(value) for id_ in _own_ids(message)):
        places.append("attributes")
    if value == message.id.lower():
        places.append("message id")
    return list(dict.fromkeys(places))


def _texts(letter: Letter) -> Iterator[tuple[str, str]]:
    """Each is part of what the letter's search filter was made from."""
    message = letter.message
    as_sent = evolve(message, attributes=senders_attributes(message.attributes))
    yield from search_filter.texts_of(as_sent, letter.envelope)
    if origin := read_origin(message):
        yield "attributes", origin.upload.key
    if (label := label_of(message)) and label.group and not is_own(label.group):
        yield "attributes", label.group


def _own_ids(message: Message) -> Iterator[str]:
    """Such as the upload's id, and the id that the message had before it failed."""
    for name, each in message.attributes.items():
        if is_own(name):
            yield from RANDOM_ID.findall(str(each.value))
