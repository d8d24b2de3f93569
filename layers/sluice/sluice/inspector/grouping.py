"""Which letters are the same failure, and what is known of each such group."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable

from attrs import evolve

from sluice.inspector.envelopes import BEFORE_STATUS, Envelope
from sluice.inspector.nesting import shallow_json
from sluice.inspector.settings import Rule
from sluice.inspector.state import OVERFLOW_PATTERN, Group, Signature
from sluice.masking import masked_body, masked_text
from sluice.ports import Message

SHOWN_CAUSE, SHOWN_SAMPLE = 300, 200
COMPARED = 300
MAX_FIELDS = 30

# Whatever holds a digit is an id, a number or a time, except for an HTTP status.
# A group's id depends on what these match, so a change to that would split stored groups.
# An unbounded run is tried only where a word starts, which keeps the time linear.
_UUID = r"(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b)"
_VARYING = re.compile(
    r"(?P<leading_status>^[1-5]\d\d (?=[A-Z]))"
    rf"|(?:(?P<status>(?i:{BEFORE_STATUS}[1-5]\d\d\b))|{_UUID})(?P<email>\S{{1,300}}@\S+)?"
    r"|\b\w++://\S+|(?<!\S)\S+@\S+|(?<![\w./-])[\w./-]*\d[\w./-]*|\b[a-f]{6,}+\b"
    r"|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|[AP]M)\b"
)
# A quoted word is a value, unless it is the name of something in the code.
_QUOTED = re.compile(
    r"(?P<kept>(?:attribute|field|key|column|property|argument|named|type|reading|:) ?)?"
    r"(?<![\w{])(['\"])[\w-]{1,80}\2(?![\w:])"
)


def signature_of(message: Message, reading: Envelope, queue: str) -> Signature:
    pattern = _pattern(reading.cause) or _body_shape(reading.payload or message.body)
    return Signature(
        queue,
        reading.type,
        reading.source,
        hashlib.sha256(pattern.encode(errors="replace")).hexdigest()[:16],
        reading.target,
        reading.is_transient,
        reading.is_outcome_unknown,
        reading.payload is not None,
    )


def remainder(queue: str, source: str) -> Signature:
    """For letters that would start one group too many."""
    return Signature(queue, "mixed", source, "")


def retryable_remainder(kind: Signature, rule: Rule | None) -> Signature:
    """The same, for letters that may go back. They share all that their verdict depends on."""
    terms = json.dumps(rule and [rule.retry, rule.cause, rule.source, rule.to])
    return evolve(kind, pattern=OVERFLOW_PATTERN + hashlib.sha256(terms.encode()).hexdigest()[:16])


def start(kind: Signature, message: Message, reading: Envelope) -> Group:
    cause = "Too many different causes" if kind.envelope_type == "mixed" else reading.cause
    return Group(
        kind,
        masked_or_hidden(masked_text, cause, SHOWN_CAUSE),
        masked_or_hidden(masked_body, reading.payload or message.body, SHOWN_SAMPLE),
        message.sent_at,
        message.sent_at,
    )


def masked_or_hidden(mask: Callable[[str, int], str], text: str, length: int) -> str:
    """Text that cannot be masked is left out, and its letter is handled all the same."""
    try:
        return mask(text, length)
    except Exception:
        return "(cannot be shown)"


def with_letters(group: Group, retries: Iterable[int], times: list[float]) -> Group:
    return evolve(
        group,
        by_retries=dict(Counter(group.by_retries) + Counter(retries)),
        first_seen=min([group.first_seen, *times]),
        last_seen=max([group.last_seen, *times]),
    )


def without_letters(group: Group, retries: list[int], *, retried: bool) -> Group:
    left = dict(Counter(group.by_retries) - Counter(retries))
    return evolve(group, by_retries=left, retried=group.retried + retried * len(retries))


def largest_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-group.count, group.id))


def _pattern(cause: str) -> str:
    text = _QUOTED.sub(lambda found: found[0] if found["kept"] else "\0", " ".join(cause.split()))
    return re.sub(r"\0(?:\W*\0)+", "\0", _VARYING.sub(_placeholder, text))[:COMPARED]


def _placeholder(found: re.Match[str]) -> str:
    status = found["leading_status"] or found["status"] or ""
    return status if status and not found["email"] else f"{status}\0"


def _body_shape(body: str) -> str:
    document = shallow_json(body)
    if isinstance(document, dict) and document.get("Type") == "Notification":
        document = shallow_json(str(document.get("Message")))
    if not isinstance(document, dict):
        return "list" if isinstance(document, list) else "text"
    names = sorted({_pattern(name[:COMPARED]) for name in list(document)[:1000]})[:MAX_FIELDS]
    return json.dumps([names, str(document.get("detail-type"))[:COMPARED]])
