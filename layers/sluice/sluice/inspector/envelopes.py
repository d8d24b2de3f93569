"""Unwraps a dead letter: where it came from, why it failed, and what a retry would send.

Each AWS service wraps a failed message in its own way, and has its own reader here. The services
may add conditions and error codes, so a reader passes on the ones that it does not know.
"""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from attrs import Factory, evolve, frozen

from sluice import arns
from sluice.inspector import traces, transient
from sluice.inspector.nesting import shallow_json, without_deep_values
from sluice.letters import Label, label_of
from sluice.ports import Attribute, Message

MAX_CAUSE = 2000

_ARN = re.compile(r"arn:[\w:/.$-]{1,300}", re.ASCII)
# After one of these failures, the API may have acted on the job. If the processor did not mark
# the failure as transient, `retry_on_timeout` is off, and no rule may retry the letter.
_OUTCOME_UNKNOWN = {"timeout", "connection", "interrupted", "answer-not-kept", "answer-too-large"}
_ADDED_BY_LAMBDA = {"RequestID", "ErrorCode", "ErrorMessage"}
_ADDED_BY_EVENTBRIDGE = {
    *("RULE_ARN", "TARGET_ARN", "ERROR_CODE", "ERROR_MESSAGE", "EXHAUSTED_RETRY_CONDITION"),
    *("RETRY_ATTEMPTS", "AWSTraceHeader"),
}


@frozen
class Envelope:
    type: str
    """Which service made the letter. It is part of a group's id, so its values must not change."""
    source: str
    """The ARN of where the message failed, or of the dead-letter queue if that is not known."""
    payload: str | None
    """What a retry would send, if the letter contains it."""
    attributes: Mapping[str, Attribute] = Factory(dict)
    cause: str = ""
    target: str = ""
    """The ARN of the queue or function that a retry would go to, if the letter names one."""
    is_transient: bool = False
    is_outcome_unknown: bool = False
    """True if the API may have acted on the job, and the job must not be repeated."""
    label: Label | None = None
    group: str | None = None
    """The FIFO message group for a retry, if the envelope names one."""
    trace: str = ""
    reason: str = ""
    """Why the cause does or does not look transient."""
    content: str = ""
    """The application's own message, if the payload wraps or encodes it."""
    job: str = ""
    """The type of the job or event, if the message names one."""
    message_id: str = ""
    """The application's own id for the message, if each failure changes the payload."""

    @property
    def is_from_lambda(self) -> bool:
        return self.type in ("lambda", "destination")


def read(message: Message, queue: str) -> Envelope:
    """`queue` is the ARN of the dead-letter queue."""
    document = shallow_json(message.body)
    for reader in _READERS:
        # A reader fails with one of these if the letter lacks a field that its service always sets.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            if found := reader(message, document, queue):
                is_sendable = arns.is_queue(found.target) or arns.is_function(found.target)
                target = found.target if is_sendable else ""
                source = found.source if _ARN.fullmatch(found.source) else queue
                return evolve(found, source=source, target=target[:300])
    return Envelope("unknown", queue, message.body, message.attributes)


def is_utf8(text: str) -> bool:
    """A JSON string can hold half of a surrogate pair, which UTF-8 cannot encode."""
    return not re.search("[\ud800-\udfff]", text)


def with_cause(envelope: Envelope, error: str, trace: str = "") -> Envelope:
    """The error's own text may hold the trace. One wrapper can hide many root causes."""
    cause, own_trace = traces.split(error)
    trace = traces.as_text(trace) or own_trace
    if (root := traces.root_cause(trace)) not in cause:
        cause = f"{cause[: MAX_CAUSE // 2]}, caused by {root}"
    verdict = transient.judge(cause := cause[:MAX_CAUSE])
    return evolve(
        envelope,
        cause=cause,
        trace=trace,
        is_transient=verdict.is_transient,
        reason=verdict.reason,
    )


def readable(message: Message, envelope: Envelope) -> str:
    """The part of a letter that tells a person most."""
    return envelope.content or envelope.payload or message.body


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
        cause.code in _OUTCOME_UNKNOWN and not cause.transient,
        label,
        label.group,
        reason=f"Sluice found that a retry {'may' if cause.transient else 'would not'} help",
    )


def _lambda_queue(message: Message, _: Any, queue: str) -> Envelope | None:
    if "RequestID" not in message.attributes:
        return None
    code, text = _text(message, "ErrorCode"), _text(message, "ErrorMessage")
    # Lambda gives the status 200 if the function ran and raised an error.
    cause = text if code == "200" else f"Status {code}: {text}"
    others = _attributes_without(message, _ADDED_BY_LAMBDA)
    return with_cause(Envelope("lambda", queue, message.body, others), cause)


def _lambda_destination(message: Message, document: Any, queue: str) -> Envelope | None:
    context = document["requestContext"]
    function = str(context["functionArn"]).removesuffix(":$LATEST")
    if "KinesisBatchInfo" in document or "DDBStreamBatchInfo" in document:
        cause = f"{context.get('condition')}: a batch from a stream failed"
        return Envelope("stream", function, None, cause=cause[:MAX_CAUSE])
    if context.get("condition") == "Success":  # The queue is a success destination too.
        cause = "Success: the function did not fail, so there is nothing to retry"
        return Envelope("destination", function, None, cause=cause)
    answer = document.get("responsePayload")
    fields = answer if isinstance(answer, dict) else {}
    words = [str(fields[name]) for name in ("errorType", "errorMessage") if fields.get(name)]
    if not words:
        status = (document.get("responseContext") or {}).get("statusCode")
        words = [str(context["condition"]), *([f"status {status}"] if status else [])]
    payload = _raw_field(message.body, "requestPayload")
    trace = traces.as_text(fields.get("stackTrace") or fields.get("trace") or fields.get("stack"))
    while isinstance(fields.get("cause"), dict):  # Java and .NET nest their causes.
        fields = fields["cause"]
        trace += f"\nCaused by: {fields.get('errorType')}: {fields.get('errorMessage')}\n"
        trace += traces.as_text(fields.get("stackTrace"))
    envelope = Envelope("destination", function, payload, target=function)
    return with_cause(envelope, ": ".join(words), trace)


def _pipe(message: Message, document: Any, queue: str) -> Envelope:
    """The letter only points to records in a stream, so there is nothing to send."""
    context = document["context"]
    cause = f"{context['condition']}: a batch from a stream failed"
    return Envelope("pipe", str(context["partnerResourceArn"]), None, cause=cause[:MAX_CAUSE])


def _eventbridge(message: Message, _: Any, queue: str) -> Envelope:
    rule, target = _text(message, "RULE_ARN"), _text(message, "TARGET_ARN")
    others = _attributes_without(message, _ADDED_BY_EVENTBRIDGE)
    envelope = Envelope("eventbridge", rule, message.body, others, target=target)
    return with_cause(envelope, _error(message))


def _scheduler(message: Message, document: Any, queue: str) -> Envelope:
    """The letter's body is the request to the target's API, and the payload is one field of it."""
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
    envelope = Envelope("scheduler", schedule, payload, target=target, group=group)
    return with_cause(envelope, _error(message))


def _sns(message: Message, document: Any, queue: str) -> Envelope | None:
    """The letter gets no target, because publishing it again would reach every subscriber."""
    if document["Type"] != "Notification":
        return None
    return Envelope("sns", str(document["TopicArn"]), message.body, message.attributes)


# The first match wins. A redrive comes first, because a source queue may have received any of the
# other envelopes as an ordinary message.
_READERS: list[Callable[[Message, Any, str], Envelope | None]] = [
    _redrive,
    _sluice,
    _lambda_queue,
    _eventbridge,
    _scheduler,
    _lambda_destination,
    _pipe,
    _sns,
]


def _text(message: Message, name: str) -> str:
    return str(message.attributes[name].value)


def _error(message: Message) -> str:
    names = [name for name in ("ERROR_CODE", "ERROR_MESSAGE") if name in message.attributes]
    return ": ".join(_text(message, name) for name in names)


def _attributes_without(message: Message, added: set[str]) -> dict[str, Attribute]:
    return {name: each for name, each in message.attributes.items() if name not in added}


def _raw_field(body: str, wanted: str) -> str | None:
    """Returns the text of one field of a JSON object. Parsing it would round its numbers."""
    text = without_deep_values(body)
    decoder, between, at = json.JSONDecoder(), re.compile(r"[\s,:]*"), text.index("{") + 1
    while (gap := between.match(text, at)) and text[gap.end()] != "}":
        name, at = decoder.raw_decode(text, gap.end())
        start = gap.end() if (gap := between.match(text, at)) else at
        _, at = decoder.raw_decode(text, start)
        if name == wanted:
            return body[start:at]
    return None
