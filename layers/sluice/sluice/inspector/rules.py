"""The setting `rules`. Each rule is an action and some terms, such as `retry cause="lock wait"`.

The actions are independent. For each kind of rule, the first one that matches is used.
"""

import re
import shlex
from collections.abc import Iterable
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from attrs import frozen

from sluice import arns
from sluice.notices import CHANNEL_NAME
from sluice.settings import Invalid, Reader


@frozen
class Rule:
    """A `retry` or `keep` rule."""

    retry: bool
    cause: str = ""
    source: str = "*"
    to: str = ""


@frozen
class Route:
    channel: str
    source: str = "*"
    cause: str = ""


@frozen
class Mute:
    until: float
    group: str = ""
    source: str = "*"
    cause: str = ""


@frozen
class Read:
    """Says where an application keeps its own error in a message."""

    error: str
    trace: str = ""
    source: str = "*"


AnyRule = Rule | Route | Mute | Read

# For each action, the term that it needs, and the other terms that it takes.
_TERMS = {
    "retry": ("", ("source", "cause", "to")),
    "keep": ("", ("source", "cause", "to")),
    "route": ("channel", ("source", "cause")),
    "mute": ("until", ("group", "source", "cause")),
    "read": ("error", ("trace", "source")),
}


def is_from(pattern: str, sources: Iterable[str]) -> bool:
    """Whether the pattern matches the name or the ARN of any of the sources."""
    names = (name for arn in sources for name in (arn, arns.name_of(arn)))
    return any(fnmatchcase(name.lower(), pattern.lower()) for name in names)


def matches(rule: Rule | Route | Mute, sources: Iterable[str], cause: str) -> bool:
    has_cause = all(part in cause.lower() for part in rule.cause.lower().split("*"))
    return has_cause and is_from(rule.source, sources)


def _rules(text: str) -> tuple[AnyRule, ...]:
    rules = []
    for line in text.splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=";")
        words.whitespace_split = True
        clauses: list[list[str]] = [[]]
        for word in words:
            if word == ";":
                clauses.append([])
            else:
                clauses[-1].append(word)
        rules += [_rule(clause[0].lower(), clause[1:]) for clause in clauses if clause]
    return tuple(rules)


def _rule(action: str, terms: list[str]) -> AnyRule:
    fields = _fields(action, terms)
    if action == "route":
        if not re.fullmatch(CHANNEL_NAME, channel := fields.pop("channel").lower()):
            raise Invalid("a channel is a name from the setting notifier/channels, and not a URL")
        return Route(channel, **fields)
    if action == "mute":
        group = fields.pop("group", "").lower()
        if group and not re.fullmatch(r"[0-9a-f]{4,10}", group):
            raise Invalid("`group` takes a group's id, or at least its first four characters")
        return Mute(_moment(fields.pop("until")), group, **fields)
    if action == "read":
        return Read(**fields)
    if "to" in fields and not (arns.is_queue(fields["to"]) or arns.is_function(fields["to"])):
        raise Invalid("`to` takes the ARN of a queue or a function")
    return Rule(action == "retry", **fields)


def _fields(action: str, terms: list[str]) -> dict[str, str]:
    if action not in _TERMS:
        raise Invalid(f"a rule starts with one of: {', '.join(_TERMS)}")
    needed, others = _TERMS[action]
    allowed = [needed, *others] if needed else others
    fields = {name.lower(): value for name, _, value in (term.partition("=") for term in terms)}
    if not (fields.keys() <= {*allowed} and all(fields.values()) and len(fields) == len(terms)):
        names = ", ".join(f"{name}=" for name in allowed)
        raise Invalid(f"`{action}` takes each of {names} once, with quotes around any spaces")
    if needed and needed not in fields:
        raise Invalid(f"`{action}` needs {needed}=")
    return fields


def _moment(text: str) -> float:
    """A duration is refused, because a rule does not record when it was written."""
    try:
        given = datetime.fromisoformat(text.upper().removesuffix("UTC").strip())
    except ValueError:
        raise Invalid("`until` takes a time such as 2027-03-04 or 2027-03-04T14:20") from None
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()


RULES = Reader(
    _rules,
    'rules separated by newlines or semicolons, such as: retry cause="lock wait"; '
    "keep source=payments-*; route source=orders channel=shop",
    is_list=True,
)
