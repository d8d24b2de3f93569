"""Finds values in a message: by a path that a rule gives, or as the name of its job."""

import re
from collections.abc import Mapping
from typing import Any

from sluice.inspector.nesting import shallow_json

MAX_FIELDS_READ = 200
MAX_WRAPPERS = 4

# Field names are compared in lower case, and without "-" and "_". The most specific comes first.
# For example, Sidekiq's `class` is the same for every job that has a `wrapped`.
_SPECIFIC = (
    *("wrapped", "jobclass", "commandname", "taskname", "jobname", "jobtype", "tasktype", "task"),
    *("job", "class", "eventname", "eventtype", "messagetype", "detailtype"),
)
# One of these may say little alone, as in {"type": "order", "action": "created"}, so all are used.
_GENERAL = ("type", "kind", "event", "command", "action", "operation")
# An event in one of these fields is more specific than the event around it.
_INNER_EVENTS = ("detail", "records")
# These fields may hold either the job or its arguments, so they are read only as a last resort.
_CONTAINERS = (
    *("headers", "header", "metadata", "meta", "job", "task", "event"),
    *("message", "body", "payload", "data"),
)
# A name is words from code, such as billing.send_invoice or OrderPlacedV2. An id would give each
# letter a group of its own.
_WORD = r"[A-Za-z]++(?:\d{1,3}+(?=[A-Z][a-z])|\d)?+[A-Za-z]*+"
_NAME = re.compile(rf"{_WORD}(?:[._:/\\-]{{1,2}}+{_WORD})*+")
_SEVERAL_WORDS = re.compile(r"[._:-][a-z]|[a-z][A-Z]")


def at(value: Any, path: str) -> Any:
    """Follows a path such as `errors[0].message`. It reads on into a string that holds JSON."""
    steps = re.sub(r"\[(\d+)\]", r".\1", path).strip(".").split(".")
    while steps:
        value = shallow_json(value) if isinstance(value, str) else value
        if isinstance(value, list):
            value = {str(number): each for number, each in enumerate(value[:MAX_FIELDS_READ])}
        # A field's own name may have dots in it.
        lengths = range(len(steps), 0, -1) if isinstance(value, dict) else ()
        if not (length := next((n for n in lengths if ".".join(steps[:n]) in value), 0)):
            return None
        value, steps = value[".".join(steps[:length])], steps[length:]
    return value


def job_name(document: Any, depth: int = 0) -> str:
    """The type of the job or event, or "" if no field names one."""
    if isinstance(document, str) and depth:
        document = shallow_json(document)
    if isinstance(document, list) and document:
        document = document[0]
    if not isinstance(document, dict) or depth > MAX_WRAPPERS:
        return ""
    fields = {
        re.sub("[-_]", "", name[:50].lower()): value
        for name, value in list(document.items())[:MAX_FIELDS_READ]
    }
    own = _own_name(fields)
    places = _INNER_EVENTS if own else _INNER_EVENTS + _CONTAINERS
    inner = next(filter(None, (job_name(fields.get(each), depth + 1) for each in places)), "")
    return " / ".join(filter(None, [own, inner]))


def _own_name(fields: Mapping[str, Any]) -> str:
    names = {field: value for field, value in fields.items() if _is_name(field, value)}
    # Laravel uses `displayName`, and many queues use `name`. Elsewhere they may name a person.
    if "job" in fields and "displayname" in names:
        return str(names["displayname"])
    if specific := next((names[each] for each in _SPECIFIC if each in names), ""):
        return str(specific)
    has_arguments = fields.keys() & {"args", "kwargs", "data", "payload", "params"}
    general = [names[each] for each in _GENERAL if each in names]
    name = str(names.get("name", ""))
    return " / ".join(general) or (name if has_arguments and _SEVERAL_WORDS.search(name) else "")


def _is_name(field: str, value: object) -> bool:
    if not isinstance(value, str) or len(value) > 200:
        return False
    return bool(value if field == "detailtype" else _NAME.fullmatch(value))
