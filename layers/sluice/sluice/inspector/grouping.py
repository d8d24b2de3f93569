"""Decides which letters are the same failure, and keeps a group's counts.

Two letters are the same failure if they have the same source and the same cause, once the parts of
the cause that vary are replaced by a placeholder. A group's id depends on that replacement, so any
change to the patterns here would split the groups that are already stored.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable

from attrs import evolve

from sluice.inspector.envelopes import BEFORE_STATUS, Envelope
from sluice.inspector.nesting import shallow_json
from sluice.inspector.state import MIXED, Group, Signature
from sluice.masking import masked_body, masked_text
from sluice.ports import Message

CAUSE_LENGTH, SAMPLE_LENGTH = 300, 200
COMPARED_LENGTH = 300
MAX_FIELDS = 30

# A word with a digit in it is taken for an id, a number or a time, unless it is an HTTP status.
# An unbounded run is tried only at the start of a word, which keeps the time linear.
_UUID = r"(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)"
_VARYING = re.compile(
    r"(?P<leading_status>^[1-5]\d\d (?=[A-Z]))"
    rf"|(?:(?P<status>(?i:{BEFORE_STATUS}[1-5]\d\d\b))|{_UUID})(?P<email>\S{{1,300}}@\S+)?"
    r"|\b\w++://\S+|(?<!\S)\S+@\S+|(?<![\w./-])[\w./-]*\d[\w./-]*|\b[a-f]{6,}+\b"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
)
# A quoted word is taken for a value, unless the word before it shows that it is a name in the code.
_QUOTED = re.compile(
    r"(?P<kept>(?:attribute|field|key|column|property|argument|named|type|reading|:) ?)?"
    r"(?<![\w{])(['\"])[\w-]{1,80}\2(?![\w:])"
)


def signature_of(message: Message, envelope: Envelope, queue: str) -> Signature:
    pattern = _pattern(envelope.cause) or _body_structure(envelope.payload or message.body)
    return Signature(
        queue,
        envelope.type,
        envelope.source,
        hashlib.sha256(pattern.encode(errors="replace")).hexdigest()[:16],
        envelope.target,
        envelope.is_transient,
        envelope.is_outcome_unknown,
        envelope.payload is not None,
    )


def new_group(signature: Signature, message: Message, envelope: Envelope) -> Group:
    """An empty group that takes its cause and its sample from this letter."""
    cause = "Too many different causes" if signature.envelope_type == MIXED else envelope.cause
    return Group(
        signature,
        masked_or_hidden(masked_text, cause, CAUSE_LENGTH),
        masked_or_hidden(masked_body, envelope.payload or message.body, SAMPLE_LENGTH),
        message.sent_at,
        message.sent_at,
    )


def masked_or_hidden(mask: Callable[[str, int], str], text: str, length: int) -> str:
    """If masking fails, the text is left out, so that its letter can still be handled."""
    try:
        return mask(text, length)
    except Exception:
        return "(cannot be shown)"


def with_letters(group: Group, retries: Iterable[int], sent_at: list[float]) -> Group:
    """`retries` has the retry count of each letter to add."""
    return evolve(
        group,
        by_retries=dict(Counter(group.by_retries) + Counter(retries)),
        first_seen=min([group.first_seen, *sent_at]),
        last_seen=max([group.last_seen, *sent_at]),
    )


def without_letters(group: Group, retries: list[int], *, retried: bool) -> Group:
    """`retries` has the retry count of each letter to remove."""
    left = dict(Counter(group.by_retries) - Counter(retries))
    return evolve(group, by_retries=left, retried=group.retried + retried * len(retries))


def largest_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-group.count, group.id))


def _pattern(cause: str) -> str:
    text = _QUOTED.sub(lambda found: found[0] if found["kept"] else "\0", " ".join(cause.split()))
    return re.sub(r"\0(?:\W*\0)+", "\0", _VARYING.sub(_placeholder, text))[:COMPARED_LENGTH]


def _placeholder(found: re.Match[str]) -> str:
    status = found["leading_status"] or found["status"] or ""
    return status if status and not found["email"] else f"{status}\0"


def _body_structure(body: str) -> str:
    """Stands in for a missing cause: the top-level field names, and the type of an event."""
    document = shallow_json(body)
    if isinstance(document, dict) and document.get("Type") == "Notification":
        document = shallow_json(str(document.get("Message")))
    if not isinstance(document, dict):
        return "list" if isinstance(document, list) else "text"
    names = sorted({_pattern(name[:COMPARED_LENGTH]) for name in list(document)[:1000]})[
        :MAX_FIELDS
    ]
    return json.dumps([names, str(document.get("detail-type"))[:COMPARED_LENGTH]])
