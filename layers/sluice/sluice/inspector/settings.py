import shlex
from fnmatch import fnmatchcase

from attrs import frozen

from sluice import arns
from sluice.settings import RATE, Reader, duration, setting, whole_number

MAX_RETRIES = 20


@frozen
class Rule:
    """One entry of the setting `rules`, such as `retry cause="lock wait"`."""

    retry: bool
    cause: str = ""
    source: str = "*"
    to: str = ""

    def matches(self, source: str, cause: str) -> bool:
        names = source.lower(), arns.name_of(source).lower()
        is_from = any(fnmatchcase(name, self.source.lower()) for name in names)
        return is_from and all(part in cause.lower() for part in self.cause.lower().split("*"))


def _rules(text: str) -> tuple[Rule, ...]:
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
        rules += [_rule(*clause) for clause in clauses if clause]
    return tuple(rules)


def _rule(action: str, *terms: str) -> Rule:
    fields = {name.lower(): value for name, value in (term.split("=", 1) for term in terms)}
    is_known = action.lower() in ("retry", "keep") and fields.keys() <= {"cause", "source", "to"}
    if not (is_known and all(fields.values()) and len(fields) == len(terms)):
        raise ValueError(action)
    if "to" in fields and not (arns.is_queue(fields["to"]) or arns.is_function(fields["to"])):
        raise ValueError(fields["to"])
    return Rule(action.lower() == "retry", **fields)


RULES = Reader(
    _rules,
    'rules separated by newlines or semicolons, such as: retry cause="lock wait"; '
    "keep source=payments-*; retry source=orders to=ARN",
)


@frozen
class Settings:
    max_retries: int = setting(
        whole_number(0, MAX_RETRIES),
        "3",
        description="How many times a dead letter is retried automatically",
    )
    retry_delay: float = setting(
        duration("0s", "1d"),
        "5m",
        description="The wait before a dead letter's first retry; it doubles for each further one",
    )
    retry_rate: float = setting(
        RATE, "5/s", description="The highest rate at which dead letters are retried automatically"
    )
    remind_after: float = setting(
        duration("1s", "30d"),
        "24h",
        description="The wait before a reminder about dead letters that are still there",
    )
    rules: tuple[Rule, ...] = setting(
        RULES, "", description="Which dead letters to retry or to keep, by source or by cause"
    )
