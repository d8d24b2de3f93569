"""Finds credentials and personal data by their format, with no field name beside them."""

import re
from collections.abc import Iterator

from sluice.masking.names import Span

# If a pattern has a capturing group, only that group is masked.
CREDENTIALS = [
    re.compile(pattern, re.DOTALL)
    for pattern in [
        r"-----BEGIN .*",
        r"(?i)\bbearer[\s+]+(?!auth|credentials|realm|tokens?\b)([\w.~+/=-]{6,})",
        r"\b(?i:basic)\s+(?![A-Z]?[a-z]+\b)([\w+/=]{6,})",
        r"://([^/\s]+)@",
        r"://[^/\s:@]+:(?!\d+/)([^\s@\"]{1,200})@",  # a password that holds a slash
        r"(?<![\w-])(?:-u|--user)(?:[ =]|[\"'], ?)(\S+:\S+)",
        r"\b(?:mysql|mariadb)[^\n]{0,200}?[ \"']-p([^\s\"']+)",
        r"(?<=\S)\?([\w.%\[\]-]{1,80}=[^\s\"']*|[\w%-]{8,})",  # a query
        r"(?i)(?<![a-z])key=([\w.~+/%=-]{12,})",
        r"(?:hooks\.slack\.com|/webhooks?\w*)/([^\s\"']+)",
        r"\b(?:AKIA|ASIA|eyJ|[sprw]k[_-]|gh[opsu]_|github_pat_|(?:gl)?pat-|xox[a-z]-|AIza)[\w.-]{10,}",
    ]
]
PERSONAL = [
    re.compile(pattern)
    for pattern in [
        r"(?<![\w.%+-])[\w.%+-]+@[\w-]+(?:\.[\w-]+)+",
        r"(?<![\w-])(?:\d[ -]?){12,18}\d(?![\w-])",  # a card
        r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}\w{0,3}\b",  # an IBAN
        r"\b\d{3}-\d\d-\d{4}\b|\b\d{1,3}(?:\.\d{1,3}){3}\b",  # an SSN, an IP address
        r"(?<!\w)\+\d[\d ().-]{6,}\d|(?<![\w-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b",  # a phone
        r"(?i)(?<![\w:])(?:[\da-f]{1,4}:){3}[\da-f:]{2,}(?![\w:])",  # an IPv6 address
    ]
]

SHORTEST_TOKEN, MAX_RANDOM_CHARACTERS = 20, 15
# Runs are found with and without dots. Some tokens contain dots, and others are next to one.
_RUNS = [re.compile(rf"[\w+/~{dot}-]{{{SHORTEST_TOKEN},}}=*", re.ASCII) for dot in ("", ".")]
_WORD = re.compile(r"[a-z]{3,12}|(?:[A-Z][a-z]{3,11})+")
# These stay readable, because they help to trace a failure: a UUID, hex that is too short to be a
# key, and a name that CloudFormation generated.
_ID = re.compile(
    r"(?i:(?<![^\W_])[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?![^\W_]))"
    r"|^(?:[a-z]+[_-])?[\da-f]{,24}$"
    r"|-(?:[A-Z][a-z]{2,}){2,}-[^\W_]{12,13}\b"
)
_HEX_KEY = re.compile(r"(?:[\da-f][_-]?){32}", re.IGNORECASE)
# Each of these is rare in words and common in random text. `_randomness` counts their matches.
_RANDOM_SIGNS = [
    re.compile(f"(?={pattern})")
    for pattern in [
        r"(?i:[jqz]|(?<!e)x)",
        r"[A-Za-z]\d+[A-Za-z]",
        r"\d[A-Za-z]",
        r"[a-z][A-Z](?![a-z]?[aeiouy])",
        r"[A-Z]{2}[a-z]",
        r"[A-Z][a-z][A-Z]",
        r"[b-df-hj-np-tv-xz]{4}|[B-DF-HJ-NP-TV-XZ]{4}",
        r"(?i:[bcdfgkmpvw][bdfgkmnpvw](?<!bb|dd|ff|gg|mm|pp|ck|mp|mb|gn|wn))",
    ]
]
# A run is a token if it scores one for every five characters. The score that it needs stays within
# these bounds. The upper one is there because a long path may have a token among many words.
MIN_RANDOMNESS, MAX_RANDOMNESS = 7, 24


def matches(patterns: list[re.Pattern[str]], text: str) -> Iterator[Span]:
    return (found.span(each.groups) for each in patterns for found in each.finditer(text))


def tokens(text: str) -> Iterator[Span]:
    """Finds long runs of random characters, but not a long name such as send-weekly-report-v2."""
    for run in (found for each in _RUNS for found in each.finditer(text)):
        rest = _ID.sub("", run[0])
        is_random = _randomness(rest) >= min(max(len(rest) / 5, MIN_RANDOMNESS), MAX_RANDOMNESS)
        if (is_random and not _is_a_name(rest)) or _HEX_KEY.search(rest):
            yield run.span()


def _is_a_name(run: str) -> bool:
    """A host or a file often has a short random part among words, as in assets/app-8pUHAKfS.js."""
    parts = re.findall(r"[^\W_]+", run)
    others = [part for part in parts if not _is_a_word(part)]
    # A token has few separators, unless it is in groups of one size, as a licence key is.
    has_many_parts = len(parts) >= 5 and len(set(map(len, parts))) > 1
    has_words = len(parts) - len(others) >= 2 and (has_many_parts or "." in run or "/" in run)
    return has_words and sum(len(each) for each in others if len(each) > 2) <= MAX_RANDOM_CHARACTERS


def _is_a_word(part: str) -> bool:
    is_random = part.islower() and len(part) > 3 and _randomness(part) > 1
    return bool(_WORD.fullmatch(part)) and not is_random


def _randomness(text: str) -> int:
    return sum(len(each.findall(text)) for each in _RANDOM_SIGNS)
