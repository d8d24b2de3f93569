import codecs
import re

from attrs import frozen

from sluice.jobs.keys import EXPRESSION
from sluice.processor import credentials
from sluice.settings import (
    RATE,
    SWITCH,
    Reader,
    duration,
    one_of,
    setting,
    whole_number,
)

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}


def _statuses(text: str) -> frozenset[int]:
    statuses: set[int] = set()
    for entry in re.findall(r"[^\s,;]+", "" if text.lower() == "none" else text.lower()):
        if not (found := re.fullmatch(r"([345](?:\d\d|xx))(?:-([345]\d\d))?", entry)):
            raise ValueError(text)
        first, last = found[1].replace("xx", "00"), found[2] or found[1].replace("xx", "99")
        if first > last:
            raise ValueError(text)
        statuses.update(range(int(first), int(last) + 1))
    return frozenset(statuses)


def _delimiter(text: str) -> str | None:
    if text.lower() == "auto":
        return None
    if (mark := DELIMITERS.get(text.lower().replace("\\t", "tab"), text)) in DELIMITERS.values():
        return mark
    raise ValueError(text)


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise ValueError(text) from None
    return codecs.lookup(text).name


URL = Reader(
    credentials.read_url,
    "an https:// URL with no user or password in it (http:// only to loopback)",
    is_secret=True,
)
HEADERS = Reader(
    credentials.read_headers,
    "lines such as X-Api-Key: KEY, or a JSON object, in ASCII, and without Content-Length, "
    "Transfer-Encoding or Idempotency-Key",
    is_secret=True,
)
AUTH = Reader(
    credentials.read_auth,
    "bearer TOKEN, basic USER:PASSWORD, or for OAuth2 a JSON object with token_url, client_id and "
    "client_secret, and optionally scope, audience and send_as (basic or form)",
    is_secret=True,
)
STATUSES = Reader(_statuses, "statuses from 300 to 599, such as 408, 500-504, 5xx; or none")
DELIMITER = Reader(_delimiter, f"one of: auto, {', '.join(DELIMITERS)}")
ENCODING = Reader(_encoding, "an encoding, such as utf-8, windows-1252 or utf-16")


@frozen(kw_only=True)
class Settings:
    url: str = setting(URL, description="Where jobs are posted")
    rate: float = setting(RATE, description="Calls, and their period")
    """Calls a second."""
    burst: int = setting(
        whole_number(1, 10_000), "1", description="Calls that may go at once after a lull"
    )
    timeout: float = setting(
        duration("100ms", "4m"), "30s", description="For the whole of one call"
    )  # The function runs for five minutes.
    max_attempts: int = setting(
        whole_number(1, 100), "8", description="Before a job is dead-lettered"
    )
    retry_delay: float = setting(
        duration("0s", "1h"), "10s", description="Before the second attempt; it then doubles"
    )
    retry_statuses: frozenset[int] = setting(
        STATUSES, "401, 408, 409, 425, 5xx", description="Answers that are worth another attempt"
    )
    retry_on_timeout: bool = setting(
        SWITCH, "true", description="Whether to repeat a call that may have arrived"
    )
    payload: str = setting(
        one_of("bytes", "reference", "rows"), "bytes", description="What an upload sends"
    )
    delimiter: str | None = setting(
        DELIMITER, "auto", description="Between the columns of a CSV file"
    )
    encoding: str = setting(ENCODING, "utf-8", description="Of a file of rows")
    idempotency_key: str = setting(
        EXPRESSION, "", description="What identifies a JSON job or a row"
    )
    send_changed: bool = setting(
        SWITCH, "false", description="Whether a known key with new content is sent"
    )
    headers: credentials.Headers = setting(HEADERS, "", description="Sent with every call")
    auth: credentials.Fixed | credentials.OAuth2 | None = setting(
        AUTH, "", description="The API's credentials"
    )
    paused: bool = setting(SWITCH, "false", description="Jobs stay queued")
