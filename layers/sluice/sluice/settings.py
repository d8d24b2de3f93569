"""Parses and validates the settings that are stored as text in SSM.

Each part declares its settings as an attrs class of `setting(...)` fields. A field's Reader parses
the text, and raises ValueError if the value is bad. The Reader's `allowed` text completes the
sentence "It must be ..." in the error message. A ValueError's own text is never shown, because it
may quote a secret. A Reader raises `Invalid` to give a reason.
"""

import difflib
import logging
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, Generic, TypeVar, cast

import attrs

from sluice.incidents import Incidents
from sluice.notices import Notice
from sluice.ports import CallFailed, Parameters, Secret, SluiceError

T = TypeVar("T")
log = logging.getLogger(__name__)

CUSTOM = "custom/"  # The user's own values are under this path. Sluice does not parse them.
MAX_CALLS_PER_SECOND = 10_000
MAX_CALL_INTERVAL = 86400

_SECONDS = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86400),
}
_NUMBER = r"\d*\.\d+|\d+"
_SWITCH = {
    **dict.fromkeys(["true", "yes", "on", "1"], True),
    **dict.fromkeys(["false", "no", "off", "0"], False),
}


class BadSetting(SluiceError):
    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(problems.values()))
        self.problems, self.names = problems, sorted(problems)


class Invalid(ValueError):
    """A Reader's reason for refusing a value. It is shown, so it must not quote a secret."""


@attrs.frozen
class Reader(Generic[T]):
    read: Callable[[str], T]
    allowed: str
    is_secret: bool = False
    """A secret's value is never shown, even if it was not stored encrypted."""
    is_expression: bool = False
    """An expression may have several lines, and quotes around it are part of its meaning."""
    recipe: Callable[[T], Mapping[str, str]] | None = None
    """Looks up the defaults, as text, that this setting's value gives to the part's others."""
    is_list: bool = False
    """If so, it reads as a tuple, and one more line is one more entry."""

    def explain(self, error: ValueError) -> str:
        reason = f"{str(error).rstrip('.')}. " if isinstance(error, Invalid) else ""
        return f"{reason[:1].upper()}{reason[1:]}It must be {self.allowed}."


def setting(reader: Reader[T], default: str | None = None, *, description: str) -> T:
    """A setting with no default is required. `sluice config` shows the description."""
    value: Any = attrs.NOTHING if default is None else reader.read(default)
    metadata = {"reader": reader, "default": default, "description": description}
    field: T = attrs.field(default=value, metadata=metadata, repr=not reader.is_secret)
    return field


def seconds(text: str) -> float:
    text = text.lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    term = rf"({_NUMBER})\s*([a-z]+)\s*"
    if not re.fullmatch(f"(?:{term})+", text):
        raise ValueError(text)
    return sum(float(number) * _pick(_SECONDS, unit) for number, unit in re.findall(term, text))


def duration(minimum: str, maximum: str) -> Reader[float]:
    return Reader(
        lambda text: _within(seconds(text), seconds(minimum), seconds(maximum)),
        f"a duration from {minimum} to {maximum}, such as 30, 45s or 2m",
    )


def whole_number(minimum: int, maximum: int) -> Reader[int]:
    return Reader(
        lambda text: int(_within(int(text), minimum, maximum)),
        f"a whole number from {minimum} to {maximum}",
    )


def one_of(*words: str) -> Reader[str]:
    choices = {word: word for word in words}
    return Reader(lambda text: _pick(choices, text.lower()), f"one of: {', '.join(words)}")


def split_list(text: str) -> tuple[str, ...]:
    return tuple(entry for part in re.split(r"[,\r\n]", text) if (entry := _unquote(part)))


def _rate(text: str) -> float:
    """Returns calls per second. A bare number is refused, because a wrong guess floods the API."""
    pattern = r"(\d*\.?\d+)\s*(?:calls?|req|requests?)?\s*(?:/|per\b|a\b|an\b)\s*(.+)"
    if not (found := re.fullmatch(pattern, text.lower())):
        raise ValueError(text)
    period = seconds(f"1{found[2]}" if found[2][0].isalpha() else found[2])
    if not (period and 1 / MAX_CALL_INTERVAL <= float(found[1]) / period <= MAX_CALLS_PER_SECOND):
        raise ValueError(text)
    return float(found[1]) / period


RATE = Reader(
    _rate, "a number of calls per period, such as 60/min, 0.5/s or 100/15m, from 1/d to 10000/s"
)
SWITCH = Reader(lambda text: _pick(_SWITCH, text.lower()), "true or false")
SWITCH_OR_AUTO: Reader[bool | None] = Reader(
    lambda text: None if text.lower() == "auto" else SWITCH.read(text), "true, false or auto"
)


def read_value(reader: Reader[T], text: str) -> T:
    return reader.read(_trim(text) if reader.is_expression else _unquote(text))


def load(kind: type[T], parameters: Parameters) -> T:
    return _parse_under(parameters.prefix, kind, parameters.read(_readers(kind)))


def load_with_overrides(
    kind: type[T], parameters: Parameters, scopes: Sequence[str]
) -> tuple[dict[str, T], dict[str, BadSetting]]:
    """Returns each scope's settings, in which `scope/name` overrides `name`, and their problems.

    A bad override is left out and not raised, so that it need not stop the other scopes.
    """
    names = list(_readers(kind))
    stored = parameters.read([*names, *(f"{scope}/{name}" for scope in scopes for name in names)])
    shared = {name: stored[name] for name in names if name in stored}
    loaded, problems = dict.fromkeys(scopes, _parse_under(parameters.prefix, kind, shared)), {}
    for scope in scopes:
        if own := {name: stored[path] for name in names if (path := f"{scope}/{name}") in stored}:
            try:
                loaded[scope] = _parse_under(f"{parameters.prefix}/{scope}", kind, shared | own)
            except BadSetting as error:
                good = {name: text for name, text in own.items() if name not in error.names}
                loaded[scope], problems[scope] = parse(kind, shared | good), error
    return loaded, problems


def _parse_under(path: str, kind: type[T], stored: Mapping[str, str]) -> T:
    try:
        return parse(kind, stored)
    except BadSetting as error:
        paths = {name: f"{path}/{text}" for name, text in error.problems.items()}
        raise BadSetting(paths) from None


def parse(kind: type[T], stored: Mapping[str, str]) -> T:
    """`stored` has the text of each setting that is set."""
    return cast(T, _parse(cast(Hashable, kind), tuple(stored.items())))


@lru_cache(maxsize=64)  # Settings are loaded before each call, and they seldom change.
def _parse(kind: type, stored: tuple[tuple[str, str], ...]) -> object:
    readers, texts = _readers(kind), dict(stored)
    values, problems = {}, {}
    for name, text in {**recipe_defaults(kind, texts), **texts}.items():
        try:
            values[name] = read_value(readers[name], text)
        except ValueError as error:
            is_secret = isinstance(text, Secret) or readers[name].is_secret
            shown = "a secret value" if is_secret else repr(text[:200])
            problems[name] = f"{shown}. {readers[name].explain(error)}"
    # A recipe whose name is mistyped might have supplied what is missing.
    if not any(readers[name].recipe for name in problems):
        unset = {name: f"not set. It must be {readers[name].allowed}." for name in _required(kind)}
        problems = {name: text for name, text in unset.items() if name not in values} | problems
    if problems:
        raise BadSetting({name: f"{name} is {text}" for name, text in problems.items()})
    return kind(**values)


def recipe_defaults(kind: type, stored: Mapping[str, str]) -> Mapping[str, str]:
    """The defaults of the recipe that one of the stored settings names, if it names one."""
    for name, reader in _readers(kind).items():
        if reader.recipe and name in stored:
            with suppress(ValueError):
                return reader.recipe(read_value(reader, stored[name]))
    return {}


def incident_key(parameters: Parameters) -> str:
    return f"settings/{parameters.prefix.rpartition('/')[2]}"


def load_or_notify(
    kind: type[T], parameters: Parameters, incidents: Incidents, scopes: Sequence[str] = ()
) -> T:
    key = incident_key(parameters)
    _warn_of_unknown_names(kind, parameters, scopes)
    try:
        loaded = load(kind, parameters)
    except BadSetting as error:
        type_ = "SecureString" if _readers(kind)[error.names[0]].is_secret else "String"
        advice = (
            "This part of Sluice is waiting until the setting is corrected, and no work is lost. "
            "You do not need to deploy. Run:\n\n"
            f"  aws ssm put-parameter --overwrite --type {type_} "
            f"--name {parameters.prefix}/{error.names[0]} --value VALUE"
        )
        title = f"Stopped by a bad or missing setting: {', '.join(error.names)}"
        incidents.report(key, Notice(title, f"{error}\n\n{advice}"))
        raise
    # If the resolution cannot be sent, the next run sends it. That must not hold up the work.
    with suppress(CallFailed):
        incidents.resolve(key)
    return loaded


def _warn_of_unknown_names(kind: type, parameters: Parameters, scopes: Sequence[str]) -> None:
    known = [*_readers(kind), *(f"{scope}/{name}" for scope in scopes for name in _readers(kind))]
    try:
        unknown = [name for name in parameters.names() if name not in known]
    except CallFailed as error:
        log.warning("Could not look for mistyped settings", extra={"cause": str(error)})
        return
    for name in (name for name in unknown if not name.startswith(CUSTOM)):
        [nearest] = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0)
        log.warning("%s/%s is not a setting. Did you mean %s?", parameters.prefix, name, nearest)


def _readers(kind: type) -> Mapping[str, Reader[Any]]:
    return {name: field.metadata["reader"] for name, field in attrs.fields_dict(kind).items()}


def _required(kind: type) -> list[str]:
    return [name for name, each in attrs.fields_dict(kind).items() if each.default is attrs.NOTHING]


def _trim(text: str) -> str:
    """Editors on Windows add a byte-order mark."""
    return text.removeprefix("\ufeff").strip()


def _unquote(text: str) -> str:
    """The shell of Windows can leave the quotes on."""
    text = _trim(text)
    quoted = re.fullmatch(r"""(["'])([^"']*)\1""", text)
    return quoted[2].strip() if quoted else text


def _pick(choices: Mapping[str, T], word: str) -> T:
    if word not in choices:
        raise ValueError(word)
    return choices[word]


def _within(value: float, minimum: float, maximum: float) -> float:
    if not minimum <= value <= maximum:
        raise ValueError(value)
    return value
