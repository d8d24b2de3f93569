"""Reads a Lambda function's log events: which are errors, and which belong to one invocation.

An event is an error because of its level or the way that it starts, and never because of a word
somewhere in it. Functions often log the messages that they receive, and those can say anything.
Nothing here is masked.
"""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import evolve, frozen

from sluice.inspector import traces
from sluice.inspector.nesting import shallow_json
from sluice.ports import LogEvent
from sluice.signatures import UUID

# CloudWatch Logs matches case, so a search for errors needs each of these. Common ones come first.
ERROR_TERMS = (
    *("ERROR", "Error", "error", "Exception", "timeout", "Task timed out"),
    *("CRITICAL", "FATAL", "Failed", "fail", "panic"),
)
MAX_EVENTS_BEFORE = 200
MAX_JOINED_LENGTH = 64_000

_TRACEBACK = "Traceback (most recent call last):"
_ERROR_LEVELS = {"error", "critical", "fatal", "severe", "fail", "crit", "50", "60"}  # 50: pino's.
_LEVEL_FIELDS = "level", "log_level", "levelname"
_TRACE_FIELDS = "stackTrace", "stack", "exception", "exc_info"
_LEVEL = r"TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL|SEVERE"
_DOTNET_LEVEL = r"(?:trce|dbug|info|warn|fail|crit)(?=\t)"
_TIME = r"\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,:+Z-]*\]?"
# Python writes "level, time, request id", and the others "time, request id, level". An id in any
# other place may be the message's.
_PREFIX = re.compile(
    rf"(?:\[?(?P<level>{_LEVEL})\]?(?::\s*|\s+))?(?:{_TIME}\s+|RequestId: )?"
    rf"(?:(?<=\s)(?:(?P<request>{UUID})|undefined|-)"
    rf"(?=\t| +(?:{_LEVEL}|Task timed out|Error: Runtime|Process exited))\s+)?"
    rf"(?:(?:- |\[main\] )?\[?(?P<later_level>{_LEVEL}|{_DOTNET_LEVEL})\]?(?::\s*|\s+(?:- )?))?"
)
_PLATFORM = re.compile(
    rf"(?P<kind>START|END|REPORT|INIT_START|INIT_REPORT) (?:RequestId: (?P<request>{UUID}))?"
)
_STATUS = re.compile(r"\sStatus: (\w+)(?:\s+Error Type: (\S+))?")
_EXCEPTION = r"[\w.$]{0,200}(?:Error|Exception)"
# What a runtime, or Lambda itself, writes when an invocation fails.
_FATAL = re.compile(
    r"Task timed out after|(?:Error: )?Runtime exited|Process exited before|Runtime\.[A-Z]\w+"
    r"|panic: |fatal error: |Invoke Error|Uncaught Exception|Unhandled Promise Rejection"
    r"|Error raised from handler method|Init error when loading handler"
)
# Java's runtime writes "message: type" on a line before the trace, which then says both again.
_JAVA_SUMMARY = re.compile(r"[^\n{]{0,1000}: (\w+\.[\w.$]{1,200})\n(?=\1)")
_WITHOUT_LEVEL = re.compile(
    rf"Traceback \(most recent call last\)|{_EXCEPTION}(?::|\n|$)"
    r"|(?:Error|Exception|Failed) (?:\w+ing|while|in|to)\b"
)
_CONTINUATION = re.compile(r"[ \t\xa0]|[{}]\s*$|Caused by: ")


@frozen
class LoggedError:
    headline: str
    trace: str = ""
    is_fatal: bool = False
    """True if it ended the invocation, which fails every message of the batch."""


@frozen
class _Line:
    text: str
    """What follows the runtime's prefix."""
    fields: Mapping[str, Any]
    """The fields of a structured log line."""
    level: str = ""
    request: str = ""
    kind: str = ""
    """For a line that Lambda itself wrote, a word such as START or REPORT."""


def error_in(text: str) -> LoggedError | None:
    line = _parse(text)
    if line.kind:
        return _platform_error(line)
    if line.level and line.level not in _ERROR_LEVELS:
        return None
    if line.fields:
        is_fatal = _is_runtime_error(line.fields) or _is_runtime_error(line.fields.get("message"))
        return LoggedError(*_describe(line.fields), is_fatal) if line.level or is_fatal else None
    if java := _JAVA_SUMMARY.match(line.text):
        return LoggedError(*traces.split(line.text[java.end() :]), is_fatal=True)
    # Python's logger writes a tab after the level, and the runtime writes a space.
    is_fatal = bool(_FATAL.match(line.text) or re.match(r"\[ERROR\] [\w.]+(:|\s*\r)", text))
    if not (line.level or is_fatal or _WITHOUT_LEVEL.match(line.text)):
        return None
    _, brace, rest = line.text.partition("{")
    if _is_runtime_error(fields := shallow_json(brace + rest)):
        return LoggedError(*_describe(fields), is_fatal)
    return LoggedError(*traces.split(line.text), is_fatal) if line.text else None


def without_prefix(text: str) -> str:
    return _parse(text).text


def invocation(events: Iterable[LogEvent], known: LogEvent) -> Iterator[LogEvent]:
    """Yields the events of the invocation that wrote `known`, from a part of its stream.

    Request ids mark the bounds as well as START and REPORT do, since a log level can hide those.
    """
    before, request, has_ended = deque[LogEvent](maxlen=MAX_EVENTS_BEFORE), "", False
    is_reached = False
    for event in events:
        line = _parse(event.text)
        is_another = bool(request and line.request and line.request != request)
        # Older runtimes report a timeout after REPORT, and repeat the request id.
        is_late = has_ended and not (request and line.request == request)
        if line.kind in ("START", "INIT_START") or is_another or is_late:
            if is_reached:
                return
            before.clear()
            request, has_ended = "", False
        request, has_ended = request or line.request, has_ended or line.kind == "REPORT"
        if is_reached:
            yield event
        elif is_reached := event == known:
            yield from (*before, event)
        else:
            before.append(event)
    if not is_reached:
        yield known


def joined(events: Iterable[LogEvent]) -> Iterator[LogEvent]:
    """Joins the lines of a printed trace, each of which Lambda stores as an event of its own."""
    entry, is_in_traceback = None, False
    for event in events:
        text = event.text.rstrip("\n")
        if entry and (is_in_traceback or _continues(entry.text, text)):
            if len(entry.text) < MAX_JOINED_LENGTH:
                entry = evolve(entry, text=f"{entry.text}\n{text}")
        else:
            if entry:
                yield entry
            entry = evolve(event, text=text)
        # Python's traceback ends with the first line that is not indented.
        is_in_traceback = text == _TRACEBACK or (is_in_traceback and text[:1].isspace())
    if entry:
        yield entry


def _continues(entry: str, text: str) -> bool:
    if text.startswith(_TRACEBACK):  # It must not disappear into an INFO line before it.
        return _TRACEBACK not in entry and error_in(entry) is not None
    return bool(_CONTINUATION.match(text))


def _parse(text: str) -> _Line:
    # Python's runtime keeps a trace in one event by using these two characters.
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ").rstrip()
    if platform := _PLATFORM.match(text):
        return _Line(text, {}, request=platform["request"] or "", kind=platform["kind"])
    prefix = _PREFIX.match(text)
    assert prefix  # Every part of it is optional.
    text, request = text[prefix.end() :], prefix["request"] or ""
    if not isinstance(fields := shallow_json(text) if text[:1] == "{" else None, dict):
        fields = {}
    kind, record = _first(fields, "type"), fields.get("record")
    if kind.startswith("platform.") and isinstance(record, dict):
        kind = kind.removeprefix("platform.").replace("init", "init_").upper()
        return _Line(text, record, request=_first(record, "requestId"), kind=kind)
    level = prefix["level"] or prefix["later_level"] or _first(fields, *_LEVEL_FIELDS)
    if level:  # Without a level, the JSON may be a message's body, with a request id of its own.
        request = request or _first(fields, "function_request_id", "AWSRequestId", "requestId")
    return _Line(text, fields, level.lower(), request)


def _platform_error(line: _Line) -> LoggedError | None:
    status, error_type = _first(line.fields, "status"), _first(line.fields, "errorType")
    if not line.fields and (found := _STATUS.search(line.text)):
        status, error_type = found[1], found[2]
    # INIT_REPORT is left out: after a start that timed out, Lambda tries again, and may succeed.
    if status not in ("timeout", "error", "failure") or line.kind not in ("REPORT", "RUNTIMEDONE"):
        return None
    if status == "timeout":
        return LoggedError("Task timed out", is_fatal=True)
    return LoggedError(error_type or f"Status: {status}", is_fatal=True)


def _is_runtime_error(fields: object) -> bool:
    return isinstance(fields, dict) and "errorType" in fields and "errorMessage" in fields


def _describe(fields: Mapping[str, Any]) -> tuple[str, str]:
    """The headline and the trace of a structured error."""
    message, message_trace = traces.split(_first(fields, "message", "msg"))
    holders = (fields.get(name) for name in ("message", "error", "err", "exception"))
    inner = next((each for each in holders if isinstance(each, dict)), None)
    error = inner or fields
    if inner:
        words = _first(error, "errorType", "name", "type"), _first(error, "errorMessage", "message")
    else:
        words = _first(error, "errorType"), _first(error, "errorMessage", "error")
    cause = ": ".join(filter(None, words))
    trace = next(filter(None, (traces.as_text(error.get(name)) for name in _TRACE_FIELDS)), "")
    if trace and not cause:
        cause, trace = traces.split(trace)
    # A handler often logs the exception's own text as its message.
    headline = cause if message in cause else ": ".join(filter(None, (message, cause)))
    return headline or json.dumps(fields, ensure_ascii=False), trace or message_trace


def _first(fields: Mapping[str, Any], *names: str) -> str:
    values = (fields.get(name) for name in names)
    return next((str(each) for each in values if each and isinstance(each, str | int)), "")
