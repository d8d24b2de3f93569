"""Finds a private value by the field name before it, in any common syntax."""

import re
from collections.abc import Iterator
from functools import reduce

Span = tuple[int, int]

_CAMEL = r"(?-i:(?<=[a-z])(?=[A-Z]))"
# A `name` that follows one of these words, as in job_name, is not a person's name.
_THINGS = ("job", "task", "event", "queue", "function", "file", "bucket", "table", "field", "class")
_NOT_OF_A_THING = "".join(rf"(?<!{thing})(?<!{thing}[ _.-])" for thing in _THINGS)


def _names(anywhere: str, as_a_word: str) -> re.Pattern[str]:
    word = rf"(?:(?<![a-z])|{_CAMEL})(?:{as_a_word})(?:(?![a-z])|{_CAMEL})"
    return re.compile(f"{anywhere}|{word}", re.IGNORECASE)


CREDENTIAL = _names(
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credential|(?<!un)auth(?!ors?(?![a-z]))|cookie"
    r"|session|signature|unsubscribe"
    r"|(?:api|app|access|account|client|encryption|license|master|private|shared|signing"
    r"|subscription)[ _-]?key",
    r"pass|pw|pin|otp|jwt|sig|cvv|cvc",
)
PERSONAL = _names(
    r"e-?mail|phone|mobile|passport|tax[ _-]?id|address|street|post(?:al)?[ _-]?code|birth|card"
    r"|iban|account[ _-]?(?:no|num)|routing|salary"
    r"|(?:first|last|full|given|family|sur|user|customer|display|middle|recipient)[ _-]?name",
    rf"{_NOT_OF_A_THING}name|ssn|dob|pan|zip|tel|ip|nino|lat|lon|lng",
)

# A value that is never closed runs to the end, as the text may have been cut.
_QUOTED = r"""b?"(?:\\.|[^"\\])*+"?|b?'(?:\\.|[^'\\])*+'?"""
# Brackets are matched six deep. Beyond that, the value runs to the end.
_NESTED = reduce(
    lambda inner, _: rf"[\[{{](?:{_QUOTED}|{inner}|[^\]}}])*+[\]}}]?", range(6), r"[\[{].*"
)
_IN_A_CSV_CELL = r'""[^"]++""'
_YAML_BLOCK = r"[|>]-?\r?\n\s*+[^\r\n]+"
_VALUE = rf"(?P<value>{_IN_A_CSV_CELL}|{_YAML_BLOCK}|{_QUOTED}|{_NESTED}|[^\s,;&}}]+)"
_SCHEME = r"(?:(?:token|bearer|basic|(?:api-?)?key)[ +]+)?"
_FILLER = r"(?: (?:provided|given|supplied|used|is|was))?"
_REST = r"[\w-]{0,30}+(?<!error)(?<!exception)"


def _syntax(before: str, after: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(rf"(?:{before})\Z"), re.compile(_REST + after, re.IGNORECASE | re.DOTALL)


# Each syntax has a pattern for what comes before the name, and one for what follows it. The first
# syntax that matches is used.
_SYNTAXES = [
    # Authorization: Token x. The value has spaces, so it runs to the end of the line. A value that
    # is already masked is skipped, because a cause is masked again after its lines are joined.
    _syntax(
        "",
        r"(?:(?<=authorization)|(?<=cookie)|(?<=password)|(?<=passphrase))"
        rf"[ \t]*:\s*+(?![\"'=]|\*\*\* )(?P<value>{_YAML_BLOCK}|[^\r\n]+)",
    ),
    # Server=db;Password=x y;
    _syntax(r"; ?\w*", r"=(?P<value>[^;\r\n\"'{]{1,200});"),
    # token=x, "token": "x", token => x, user[token]=x
    _syntax(
        "",
        rf"{_FILLER}\\*[\"']{{0,2}}[\])]?\s*(?::=|=>|[:=])\s*+{_SCHEME}\\*{_VALUE}",
    ),
    # --token x
    _syntax(r"(?<![\w-])--?[\w-]*", rf"[ \t+]+{_VALUE}"),
    # <token type="t">x</token>, <entry key="token">x</entry>
    _syntax(
        r"<[\w:.-]*|<[\w:.-]+ [^<>]*[\"'][\w.-]*",
        r"(?:[\"'\s][^<>]{0,200})?(?<!/)>\s*+(?:<value>)?"
        r"(?P<value><!\[CDATA\[.*?(?:\]\]>|\Z)|[^<]+)",
    ),
    # <name>token</name><value>x</value>, and a row of a table
    _syntax(r">[\w.-]*", r":?</\w+>\s*+<(?:value|string|td)\b[^<>]{0,200}>(?P<value>[^<]+)"),
    # name: token, value: x
    _syntax("", rf"[\"']?,?\s++value[:=]\s*+{_SCHEME}{_VALUE}"),
    # A part of a multipart form
    _syntax(r"name=\"[\w-]*", r"\"\r?\n\r?\n(?P<value>[^\r\n]+)"),
    # ["Authorization", "x"], set_header("Authorization", "x")
    _syntax(r"[\[(,]\s*b?[\"'][\w-]*", rf"[\"']\s*,\s*+(?P<value>{_QUOTED})(?!\s*:)"),
    # Invalid token 'x', the password is x1. Only a quote or a digit tells a value from a word.
    _syntax(
        "",
        r"(?:(?<=password)|(?<=passphrase)|(?<=secret)|(?<=token)|(?<=key))(?<!unexpected token)"
        rf"{_FILLER}[ \t+]+(?:[\"'`]|(?=[^\s\d]{{0,50}}\d))(?P<value>[^\s\"'`,;]{{6,}})",
    ),
]
_LOOKBEHIND = 80
# {"name": "token", "value": "x"}, <input name="token" value="x">, and a validator's echo of a field
_RECORD = re.compile(r"[{<][^{}<>]*")
_NAME_AS_A_VALUE = re.compile(r"""["']([\w.\[\]/-]{1,80})["'](?!\s*:)""")
VALUE = re.compile(r"(?:(?:rejected|attempted|invalid)_?)?(?:values?|input)", re.IGNORECASE)
_VALUE_BESIDE = re.compile(rf"(?is)\b{VALUE.pattern}[\"']?\s*[:=]\s*+{_VALUE}")
# These follow a private name but explain an error, so they stay readable. Examples are
# {"email": ["is invalid"]}, {"name": "VALIDATION_ERROR"} and "ExpiredToken: The token…".
_EXPLANATION = re.compile(
    r'\[\s*"(?:is|has|must|can|should|does)\b[a-z \',()]*"\s*\]|"[A-Za-z_]+(?:Error|_ERROR)"'
    r"|(?i:the|this|your|no|not|must|is|invalid|missing|connection)|HTTP"
)


def values_named(names: re.Pattern[str], text: str) -> Iterator[Span]:
    for record in _RECORD.finditer(text):
        if any(names.search(each) for each in _NAME_AS_A_VALUE.findall(record[0])):
            yield from (each.span("value") for each in _VALUE_BESIDE.finditer(text, *record.span()))
    done = 0
    while name := names.search(text, done):
        done, earlier = name.end(), max(name.start() - _LOOKBEHIND, 0)
        for before, after in _SYNTAXES:
            if (found := after.match(text, done)) and before.search(text, earlier, name.start()):
                if not _EXPLANATION.fullmatch(found["value"]):
                    yield found.span("value")
                done = found.end()
                break
