"""How APIs word a throttle, an error about the credentials, and a transient fault."""

import re

CHARACTERS_LOOKED_AT = 16_384


def _wording(pattern: str) -> re.Pattern[str]:
    """A space in the pattern also matches rate_limited, rate-limited and RateLimited."""
    return re.compile(pattern.replace(" ", "[ _.-]?"), re.IGNORECASE)


def _status(number: int | str) -> str:
    return rf'^{number}\b|"(?:status|status code|code)":\s"?{number}\b'


_OVER = "(?:exceeded|reached|hit|exhausted|spent)"
_LIMIT = "(?:rate|requests?|calls?|api|concurrency|concurrent access) (?:limit|quota)s?"

# "Credit limit exceeded" is about the job, and must not match.
THROTTLE = _wording(
    r"rate limited|rate limit error|throttl(?:ed|ing)|slow down|abuse detection|over qps"
    r"|too (?:many (?:\w{1,12} )?(?:requests|calls|visits)|frequent)|over query limit"
    r"|frequency limited|\bover rate\b|\d (?:requests|calls) per (?:second|minute|hour|day)"
    r"|(?:sen[dt]|sending|submitted|requests|calls) too (?:fast|quickly)"
    rf"|(?:rate|throughput|resource|complexity budget) {_OVER}"
    rf"|{_LIMIT}[\w\s']{{0,16}}? {_OVER}|{_OVER}[\w\s]{{0,40}}{_LIMIT}"
    rf"|exceeds[\w\s]{{0,40}}(?!api limit\sof){_LIMIT}"
    rf"|^rate limit\b|\"rate limit\"(?!:)|{_status(429)}"
)
# These are enough where the status or a header points the same way.
ANY_LIMIT = _wording(
    rf"rate limit|(?:(?:daily|hourly|monthly|usage) limit|quota) {_OVER}|call volume quota"
)
# A limit on one request is not lifted by waiting.
SIZE = re.compile(
    r"size|bytes|\d ?[kmg]i?b\b|batch|payload|characters|storage|disk|mailbox", re.IGNORECASE
)
RATE = _wording(r"rate limit|throttl")
_LATER = r"try again in|(?:try again|retry) (?:later|shortly|(?:in|after) (?:\d|some))"
LATER = _wording(_LATER)
# Some GraphQL servers give every error the code INTERNAL_SERVER_ERROR, so that must not match.
UNAVAILABLE = _wording(
    rf"{_LATER}|(?:temporarily|service) unavailable|unable to lock|(?:server|system) (?:is )?busy"
    rf"|internal error|internal\sserver\serror|{_status('50[03]')}"
)
UNAUTHORIZED = _wording(
    r"(?:invalid|missing|bad|wrong|incorrect|expired|revoked) (?:auth(?!or\b|or_)|credentials"
    r"|(?:api|access|oauth) (?:key|token)|token|scope|session)|not authed|account inactive"
    r"|unauthori[sz]ed|(?:un|not )authenticated|authentication (?:failed|required|error)"
    r"|(?:api key|token|jwt|session) (?:is |has )?(?:invalid|incorrect|expired|revoked|not valid)"
    rf"|access denied|{_status(401)}"
)


def is_about_the_caller_or_the_api(text: str) -> bool:
    return any(each.search(text) for each in (THROTTLE, UNAUTHORIZED, UNAVAILABLE))


def says(wording: re.Pattern[str], text: str, sent: bytes) -> bool:
    """A phrase that is also in the request is taken for a quote, unless it is the whole error."""
    phrases = {found[0] for found in wording.finditer(text[:CHARACTERS_LOOKED_AT])}
    return any(each == text or each.encode(errors="replace") not in sent for each in phrases)


def says_throttled(text: str, sent: bytes, *, is_likely: bool) -> bool:
    if SIZE.search(text) and not RATE.search(text):
        return False
    return says(THROTTLE, text, sent) or (is_likely and says(ANY_LIMIT, text, sent))
