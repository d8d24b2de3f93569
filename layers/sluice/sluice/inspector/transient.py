"""Decides whether a dead letter's cause looks transient, which means that a retry may succeed.

The strongest evidence decides: the error's type, then a code in its text, then its HTTP status, and
only then its words. A type that is in no table here, such as RuntimeError, decides nothing.

A reason is shown unmasked, so it quotes only text that one of these tables has matched.
"""

import re
from collections.abc import Iterator

from attrs import frozen

from sluice.inspector.patterns import without_rows
from sluice.signatures import BEFORE_STATUS


@frozen
class Verdict:
    is_transient: bool
    reason: str
    """Completes "It looks transient, because …" or "It does not look transient, because …"."""


NETWORK, LOOK_UP, TIMEOUT = "a network failure", "a failed name look-up", "a timeout"
THROTTLING, OUTAGE = "throttling", "a failure of the service that was called"
CONFLICT = "a conflict with another transaction"
BUG, REFUSED = "a bug or bad data", "a request that is refused as it stands"
QUOTA, SETUP = "a quota that is used up", "a wrong certificate or password"
_TRANSIENT = {NETWORK, LOOK_UP, TIMEOUT, THROTTLING, OUTAGE, CONFLICT}

_Table = dict[str, str]  # `re` compiles each pattern at its first use, and not at a cold start.


def _table(entries: dict[str, str], around: str, flags: str = "(?a)") -> _Table:
    """Each entry has a meaning and its alternatives. In an alternative, `~` is an optional gap."""
    return {
        meaning: flags + around % "|".join(words.split()).replace("~", "[ _-]?")
        for meaning, words in entries.items()
    }


_ANY_CASE = "(?ai)"
_WHOLE_WORDS = r"(?<![a-z])(%s)(?![a-z])"

# Libraries report these under a type that says the opposite, as in "TypeError: fetch failed" or
# "RateLimitError: insufficient_quota".
_MISLEADING_TYPES = _table(
    {
        QUOTA: "insufficient_quota exceeded~your~current~quota billing_hard_limit_reached",
        SETUP: """certificate~verify~failed cert(?:ificate)?~has~expired
            self~signed~cert(?:ificate)? password~authentication~failed access~denied~for~user""",
        NETWORK: r"(?<=TypeError:\s)(?:fetch~failed|failed~to~fetch|terminated$)",
    },
    _WHOLE_WORDS,
    _ANY_CASE,
)
# Parts of the names of types and codes. Permanent ones come first, for InvalidTimeoutError.
_NAME_PARTS = _table(
    {
        LOOK_UP: "unknown~host host~not~found name~resolution gaierror ^dns(?=error)",
        BUG: """^(?:key|type|value|index|attribute|name|reference|range|syntax|import)error
            assertion
            ^(?:unbound~local|zero~division|recursion|no~method|not~implemented|programming|data)error
            null~pointer null~reference class~cast number~format ^format(?=exception)
            illegal~argument ^argument(?:null)? out~of~(?:range|bounds) divide~by~zero arithmetic
            json~decode json~parse unicode import~module (?<!in)validation integrity violation
            duplicate~key unique~constraint""",
        REFUSED: """invalid(?!ation|operation|~response|~status) malformed bad~request
            access~denied permissions? forbidden
            unauthori[sz]ed not~authori[sz]ed authentication(?=error|exception) not~found no~such
            no~resource does~not~exist already~exists conditional~check~failed too~large""",
        THROTTLING: """throttling throttled? too~many~requests too~many~connections
            rate~limit(?:ed)? slow~down throughput~exceeded (?:request|bandwidth)~limit~exceeded
            resource~exhausted""",
        TIMEOUT: "timed?~out deadline~exceeded",
        NETWORK: """connection~(?:error|reset|refused|closed|aborted|failure|failed|lost)
            ^connect(?=error|exception) ^socket(?=error|exception)
            network(?:ing)?(?=error|exception) broken~pipe disconnected incomplete~read
            chunked~encoding no~route~to~host no~http~response ^communications(?=exception)
            auto~reconnect server~selection""",
        OUTAGE: """(?:^|service~|server~|temporarily~|database~|host~|broker~)unavailable
            internal~(?:server|service|error|failure) ^server~error bad~gateway
            overloaded prior~request~not~complete admin~shutdown
            (?<!non)(?<!non_)(?<!not)(?<!un)(?:transient|retr[yi]able)""",
        CONFLICT: """deadlock serialization~failure transaction~(?:conflict|in~progress)
            lock~not~available""",
    },
    r"((?:%s)(?:error|exception)?)",
    _ANY_CASE,
)
# Codes that are unmistakable wherever they stand.
_CODES = _table(
    {
        LOOK_UP: r"ENOTFOUND EAI_AGAIN Errno~-[23]",
        TIMEOUT: """E(?:SOCKET)?TIMEDOUT UND_ERR_(?:CONNECT|HEADERS|BODY)_TIMEOUT DEADLINE_EXCEEDED
            ORA-12170""",
        NETWORK: """ECONN(?:RESET|REFUSED|ABORTED) EPIPE E(?:HOST|NET)UNREACH UND_ERR_SOCKET
            PROTOCOL_CONNECTION_LOST Errno~(?:32|101|104|110|111|113)
            ORA-(?:0311[34]|12541)""",
        OUTAGE: "14~UNAVAILABLE",  # gRPC
        # AWS and GitHub send these with the status 400 or 403.
        THROTTLING: "RESOURCE_EXHAUSTED ThrottlingException (?i:rate~(?:limit~)?exceeded)",
        CONFLICT: "ER_LOCK_(?:DEADLOCK|WAIT_TIMEOUT) ORA-00060 TransactionConflict WriteConflict",
        BUG: "ER_DUP_ENTRY E11000 ORA-(?:00001|00904|00942|01400) ERR_INVALID_ARG_TYPE",
        REFUSED: "ENOENT EACCES EPERM Errno~(?:2|13) INVALID_ARGUMENT PERMISSION_DENIED",
    },
    r"\b(%s)\b",
)
_SQLSTATES = _table(
    {
        NETWORK: r"08[0S]0\d",  # Not 08P01, which is also a wrong number of parameters.
        CONFLICT: "40001 40P01 55P03",
        OUTAGE: "53300 57P0[123]",
        TIMEOUT: "57014 HYT0[01]",
        BUG: r"(?:22|23|42)[\dA-Z]{3}",
        REFUSED: "28000 28P01",
    },
    r"(?:(?i:sql[ _]?state|pgcode)\W{1,4}|(?:Exception|\)): (?=\w{5}:))(%s)\b",
)
_MYSQL_CODES = _table(
    {
        NETWORK: "2002 2003 2006 2013",
        CONFLICT: "1205 1213",
        OUTAGE: "1040",
        BUG: "1048 1054 1062 1064 1146 1406 1451 1452",
    },
    r"(?:\((?=\d{4}, ['\"])|\b(?:Error|ERROR) |\] \[)(%s)\b",
)
_WORDS = _table(
    {
        BUG: """unexpected~keyword~argument has~no~attribute is~not~a~function is~not~defined
            cannot~read~propert(?:y|ies) nil~pointer syntax~error duplicate~(?:key|entry) violates
            (?:invalid|missing|unknown|negative)~timeout timeout~(?:must|should|is~required)""",
        LOOK_UP: """name~or~service~not~known failure~in~name~resolution no~such~host getaddrinfo
            nodename~nor~servname (?:not|to)~resolve~host(?:name)? not~translate~host~name
            name~could~not~be~resolved dns~(?:look~up|resolution)~fail(?:ed|ure)
            server~misbehaving""",
        THROTTLING: """throttl(?:e|ed|ing) too~many~(?:requests|connections|clients) slow~down
            rate~limit(?:s|ed|ing)? throughput~exceeded remaining~connection~slots""",
        TIMEOUT: "timed~out time~outs?(?![=_]) deadline~exceeded",
        NETWORK: r"""connection~(?:was~)?(?:reset|refused|aborted|closed|lost|terminated|error)
            socket~hang~up broken~pipe network~(?:error|is~unreachable) no~route~to~host
            fetch~failed (?:closed|lost)~(?:the~)?connection server~has~gone~away
            communications~link~failure (?:could~not|cannot|can't|unable~to|failed~to)~connect
            forcibly~closed server~disconnected bad~connection (?<=":\s)(?:unexpected~)?EOF""",
        OUTAGE: """(?:service|temporarily)~unavailable bad~gateway overloaded try~again~later
            internal~(?:server(?:~error)?|error|failure) system~is~(?:starting~up|shutting~down)""",
        CONFLICT: "deadlock(?:ed)? could~not~serialize~access database~is~locked",
    },
    _WHOLE_WORDS,
    _ANY_CASE,
)

# "Type: message". A wrapper may have put its own type in front.
_LEADING_TYPE = re.compile(r"\(?(?:\w++(?:\.|::|\\))*+([A-Z]\w*+|gaierror)(?:: |\) |\(|$)")
_FINAL_TYPE = re.compile(r"[\w.]*?(?:(?:Non|Not|Un)(?i:retr[yi]able|recoverable)|Permanent)\w*+: ")
_LABELLED_CODE = re.compile(
    r"""(?:error occurred \(|api error |(?i:code)["']? ?[:=] ?["']?)([A-Za-z][\w.]*+)"""
)
_INNER_TYPE = re.compile(r"(?<![\w'\"])[A-Z][A-Za-z\d]*?(?:Error|Exception|Timeout)\b")
_STATUS = re.compile(
    rf"(?i:{BEFORE_STATUS}|http/[\d.]{{1,3}} |error occurred \(|indicate success: "
    r"|\b(?:returned|responded|answered|replied)(?: with| an?)? )"
    r"([45]\d\d)(?![\w-]|\.\d| (?:rows|items|records|results|messages|bytes|ms)\b)"
    r"|(?<![\w.-])([45]\d\d)\W{1,3}(?i:server|service un|gateway|client error|bad |too many"
    r"|internal|not found|forbidden|unauthorized|unprocessable|request time)"
)
_SMTP_REFUSALS = range(550, 560)  # These look like HTTP statuses, but they are permanent.
# A URL, a path or a quoted name may contain "timeout" without reporting one.
_NOT_PROSE = re.compile(
    r"""(["'](?i:error|code|message|reason|status|type)["']: ?["']\w+)"""
    r"|\b(?:column|field|variable) [\w.]++"
    r"""|\b\w++://[^\s"]+|(?<!\S)/\S+|(?<!\w)["'`][\w.-]++["'`](?!:)|(?<!\w)["']\w++["']:"""
)


def judge(cause: str) -> Verdict:
    text = without_rows(cause)  # A row's values say nothing about the failure.
    if not text:
        return Verdict(False, "")
    unknown = Verdict(False, "it has no type, code or word that Sluice knows as transient")
    verdict = next(_verdicts(text), unknown)
    if verdict.is_transient and _FINAL_TYPE.match(text):
        return Verdict(False, "its type says that a retry cannot help")
    return verdict


def _verdicts(text: str) -> Iterator[Verdict]:
    """Yields a verdict for each piece of evidence, the strongest first."""
    yield from _look_up(_MISLEADING_TYPES, text, 'it says "{}", which means {}')
    at = 0
    while found := _LEADING_TYPE.match(text, at):
        yield from _by_name("type", found[1])
        at = found.end()
    for name in _LABELLED_CODE.findall(text):
        yield from _by_name("code", name)
    yield from _look_up(_CODES, text, "the code {} means {}")
    yield from _look_up(_MYSQL_CODES, text, "the MySQL error {} means {}")
    yield from _look_up(_SQLSTATES, text, "the SQLSTATE {} means {}")
    found = _STATUS.search(text)
    if found and (status := int(found[1] or found[2])) not in _SMTP_REFUSALS:
        meaning = _meaning_of_status(status)
        yield Verdict(meaning in _TRANSIENT, f"the HTTP status {status} means {meaning}")
    for name in _INNER_TYPE.findall(text):
        yield from _by_name("type", name)
    prose = _NOT_PROSE.sub(lambda part: part[1] or " ", text)
    yield from _look_up(_WORDS, prose, 'it says "{}", which suggests {}')


def _look_up(table: _Table, text: str, reason: str) -> Iterator[Verdict]:
    for meaning, pattern in table.items():
        if found := re.search(pattern, text):
            yield Verdict(meaning in _TRANSIENT, reason.format(found[1], meaning))


def _by_name(kind: str, name: str) -> Iterator[Verdict]:
    yield from _look_up(_CODES, name, "the code {} means {}")  # ENOTFOUND is not "not found".
    for meaning, pattern in _NAME_PARTS.items():
        if found := re.search(pattern, name):
            part = found[1]
            subject = f"the {kind} {part}" if part == name else f'its {kind} has "{part}", which'
            yield Verdict(meaning in _TRANSIENT, f"{subject} means {meaning}")


def _meaning_of_status(status: int) -> str:
    if status in (501, 505):  # The server does not support the request, and will not later.
        return REFUSED
    meanings = {408: TIMEOUT, 429: THROTTLING, 504: TIMEOUT}
    return meanings.get(status, OUTAGE if status >= 500 else REFUSED)
