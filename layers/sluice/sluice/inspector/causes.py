"""Completes an envelope with what the message itself says: its job, its error and its trace."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from sluice import arns
from sluice.inspector import fields, frameworks, traces
from sluice.inspector.envelopes import Envelope, with_cause
from sluice.inspector.nesting import shallow_json
from sluice.inspector.rules import AnyRule, Read, is_from

# The names under which applications store the parts of an error.
_TYPES = ("errorType", "type", "name", "class", "exception", "code")
_MESSAGES = ("errorMessage", "message", "detail", "reason", "error")
_TRACES = ("stackTrace", "stack", "traceback", "trace", "backtrace")


def completed(envelope: Envelope, queue: str, rules: Iterable[AnyRule]) -> Envelope:
    """It never changes what a retry sends. `queue` is the ARN of the dead-letter queue."""
    if envelope.label or envelope.payload is None:
        return envelope
    document = shallow_json(envelope.payload)
    attributes = {n: a.value for n, a in envelope.attributes.items() if isinstance(a.value, str)}
    wrapping = frameworks.read(envelope.payload, document, attributes)
    content = shallow_json(wrapping.content) if wrapping.content else document
    job = wrapping.job or fields.job_name(content) or fields.job_name(attributes)
    envelope = evolve(
        envelope, content=wrapping.content, job=job[:200], message_id=wrapping.message_id
    )
    if wrapping.error and not envelope.cause:
        envelope = _from_error_queue(envelope, wrapping, queue)

    for rule in () if envelope.cause else rules:
        if isinstance(rule, Read) and is_from(rule.source, [envelope.source, queue]):
            places = [{"body": each, "attributes": attributes} for each in (content, document)]
            error, trace = _as_error(_look_up(places, rule.error))
            if error:
                trace = traces.as_text(_look_up(places, rule.trace)) if rule.trace else trace
                return with_cause(envelope, error, trace)
    return envelope


def _from_error_queue(envelope: Envelope, wrapping: frameworks.Wrapping, queue: str) -> Envelope:
    envelope = with_cause(envelope, wrapping.error, wrapping.trace)
    if envelope.type != "unknown":  # An AWS service moved it, and has named its source.
        return envelope
    own_name = arns.name_of(queue)
    name = wrapping.input_queue
    if not name and wrapping.framework == "masstransit" and "_error" in own_name:
        name = "".join(own_name.rsplit("_error", 1))
    source = arns.queue_named(queue, name)
    if not arns.is_queue(source) or len(name) > 80:
        return evolve(envelope, type=wrapping.framework)
    return evolve(envelope, type=wrapping.framework, source=source, target=source)


def _look_up(places: list[dict[str, Any]], path: str) -> Any:
    """A path that starts with neither `body` nor `attributes` is in the body."""
    found = (fields.at(place, each) for each in (path, f"body.{path}") for place in places)
    return next(filter(None, found), None)


def _as_error(value: Any) -> tuple[str, str]:
    """The text and the trace of an error that is stored as text, or as an object."""
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, dict):
        return str(value or "").strip(), ""
    kind, text, trace = (
        next(filter(None, map(value.get, names)), "") for names in (_TYPES, _MESSAGES, _TRACES)
    )
    return ": ".join(str(each) for each in (kind, text) if each), traces.as_text(trace)
