"""Reads a dead letter, whoever put it there: where it came from, why, and what to send back.

Conditions and codes are open sets. Whatever is not understood is kept as it is.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from attrs import Factory, evolve, frozen

from sluice import arns
from sluice.inspector.nesting import shallow_json, without_deep_values
from sluice.letters import Label, label_of
from sluice.ports import Attribute, Message

MAX_CAUSE = 2000

BEFORE_STATUS = r"(?:status(?:_?code)?|http(?:error|/1\.1)?|\bcode|\berror)[\s:=('\"]{1,4}"
_ARN = re.compile(r"arn:[\w:/.$-]{1,300}", re.ASCII)
_TRANSIENT = re.compile(
    r"throttl|too ?many ?requests|rate ?(limit|exceeded)|slow ?down|throughput ?exceeded"
    r"|time(d[ _]?)? ?out|service[ _]?unavailable|bad gateway|internal[ _]?(server|error|failure)"
    rf"|{BEFORE_STATUS}(5\d\d|429)\b|\b5\d\d (server|service|gate)",
    re.IGNORECASE,
)
# The API may have acted on these. If the processor did not repeat one, neither may a rule.
_IN_DOUBT = {"timeout", "connection", "interrupted"}
_ADDED_BY_LAMBDA = {"RequestID", "ErrorCode", "ErrorMessage"}
_ADDED_BY_EVENTBRIDGE = {
    *("RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE", "EXHAUSTED_RETRY_CONDITION"),
    *("RETRY_ATTEMPTS", "AWSTraceHeader"),
}


@frozen
class Envelope:
    type: str
    source: str
    """An ARN. The dead-letter queue's own, if the letter names no other."""
    payload: str | None
    """What a retry would send. None: the letter does not hold it."""
    attributes: Mapping[str, Attribute] = Factory(dict)
    cause: str = ""
    target: str = ""
    is_transient: bool = False
    is_outcome_unknown: bool = False
    label: Label | None = None
    group: str | None = None
    """Its FIFO group, where that is not the letter's own."""


def read(message: Message, queue: str) -> Envelope:
    """`queue` is the ARN of the dead-letter queue."""
    document = shallow_json(message.body)
    for shape in _SHAPES:
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            if found := shape(message, document, queue):
                is_sendable = arns.is_queue(found.target) or arns.is_function(found.target)
                target = found.target if is_sendable else ""
                source = found.source if _ARN.fullmatch(found.source) else queue
                return evolve(found, source=source, target=target[:300])
    return Envelope("unknown", queue, message.body, message.attributes)


def is_utf8(text: str) -> bool:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return not re.search("[\ud800-\udfff]", text)


def _redrive(message: Message, _: Any, queue: str) -> Envelope:
    source = message.system["DeadLetterQueueSourceArn"]
    return Envelope("sqs", source, message.body, message.attributes, target=source)


def _sluice(message: Message, _: Any, queue: str) -> Envelope | None:
    if not (label := label_of(message)):
        return None
    source, cause = arns.queue_beside(queue, label.source_queue_url), label.cause
    return Envelope(
        "sluice",
        source,
        None if message.body == label.stored_at else message.body,
        message.attributes,
        f"{cause.code}: {cause.detail}".removeprefix(f"http-{cause.status}: ")[:MAX_CAUSE],
        source,
        cause.transient,
        cause.code in _IN_DOUBT and not cause.transient,
        label,
        label.group,
    )


def _lambda_queue(message: Message, _: Any, queue: str) -> Envelope | None:
    if "RequestID" not in message.attributes:
        return None
    code, text = _text(message, "ErrorCode"), _text(message, "ErrorMessage")
    cause = text if code == "200" else f"Status {code}: {text}"  # 200: the function raised.
    return _because(
        cause, Envelope("lambda", queue, message.body, _others(message, _ADDED_BY_LAMBDA))
    )


def _lambda_destination(message: Message, document: Any, queue: str) -> Envelope | None:
    context = document["requestContext"]
    function = str(context["functionArn"]).removesuffix(":$LATEST")
    if "KinesisBatchInfo" in document or "DDBStreamBatchInfo" in document:
        cause = f"{context.get('condition')}: a batch from a stream failed"
        return Envelope("stream", function, None, cause=cause[:MAX_CAUSE])
    answer = document.get("responsePayload")
    fields = answer if isinstance(answer, dict) else {}
    words = [str(fields[name]) for name in ("errorType", "errorMessage") if fields.get(name)]
    if not words:
        status = (document.get("responseContext") or {}).get("statusCode")
        words = [str(context["condition"]), *([f"status {status}"] if status else [])]
    payload = _raw_field(message.body, "requestPayload")
    return _because(": ".join(words), Envelope("destination", function, payload, target=function))


def _eventbridge(message: Message, _: Any, queue: str) -> Envelope:
    rule, target = _text(message, "RULE_ARN"), _text(message, "TARGET_ARN")
    others = _others(message, _ADDED_BY_EVENTBRIDGE)
    return _because(
        _error(message), Envelope("eventbridge", rule, message.body, others, target=target)
    )


def _scheduler(message: Message, document: Any, queue: str) -> Envelope:
    """Its body is the request to the target's API, and the payload is one field of that."""
    schedule, target = _text(message, "SCHEDULE_ARN"), _text(message, "TARGET_ARN")
    request = document if isinstance(document, dict) else {}
    payload = request.get("MessageBody", request.get("Payload"))
    flag = message.attributes.get("IS_PAYLOAD_TRUNCATED")
    is_truncated = flag and str(flag.value).lower() == "true"
    if is_truncated or not isinstance(payload, str) or not is_utf8(payload):
        payload = None
    if "QueueUrl" in request and not arns.is_queue(target):  # TARGET_ARN then names the API.
        target = arns.queue_beside(queue, str(request["QueueUrl"]))
    elif "FunctionName" in request and not arns.is_function(target):
        target = arns.function_beside(queue, str(request["FunctionName"]))
    group = str(request.get("MessageGroupId") or "") or None
    reading = Envelope("scheduler", schedule, payload, target=target, group=group)
    return _because(_error(message), reading)


def _sns(message: Message, document: Any, queue: str) -> Envelope | None:
    """It has no target: publishing again would reach every subscriber."""
    if document["Type"] != "Notification":
        return None
    return Envelope("sns", str(document["TopicArn"]), message.body, message.attributes)


# A redrive comes first: a queue may have been given any of the others as an ordinary message.
_SHAPES: list[Callable[[Message, Any, str], Envelope | None]] = [
    _redrive,
    _sluice,
    _lambda_queue,
    _eventbridge,
    _scheduler,
    _lambda_destination,
    _sns,
]


def _because(cause: str, reading: Envelope) -> Envelope:
    cause = cause[:MAX_CAUSE]
    return evolve(reading, cause=cause, is_transient=bool(_TRANSIENT.search(cause)))


def _text(message: Message, name: str) -> str:
    return str(message.attributes[name].value)


def _error(message: Message) -> str:
    names = [name for name in ("ERROR_CODE", "ERROR_MESSAGE") if name in message.attributes]
    return ": ".join(_text(message, name) for name in names)


def _others(message: Message, added: set[str]) -> dict[str, Attribute]:
    return {name: each for name, each in message.attributes.items() if name not in added}


def _raw_field(body: str, wanted: str) -> str | None:
    """One field of a JSON object as it is written. Parsing it would round its numbers."""
    text = without_deep_values(body)
    decoder, between, at = json.JSONDecoder(), re.compile(r"[\s,:]*"), text.index("{") + 1
    while (gap := between.match(text, at)) and text[gap.end()] != "}":
        name, at = decoder.raw_decode(text, gap.end())
        start = gap.end() if (gap := between.match(text, at)) else at
        _, at = decoder.raw_decode(text, start)
        if name == wanted:
            return body[start:at]
    return None
