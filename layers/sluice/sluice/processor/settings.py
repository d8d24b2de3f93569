import codecs
import json
import math
import re
from collections.abc import Mapping

from attrs import frozen

from sluice.jobs.keys import EXPRESSION
from sluice.processor.api import credentials, expressions
from sluice.processor.api.encodings import FORMATS
from sluice.processor.api.expressions import JSONATA, Expression
from sluice.processor.api.signing import SIGNING_SECRET, SigningSecret
from sluice.processor.rates import COST_RATE, RATE, Rate
from sluice.settings import (
    SWITCH,
    Invalid,
    Reader,
    duration,
    one_of,
    setting,
    split_list,
    whole_number,
)

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|"}
RESERVED = "sluice_"  # Columns and fields whose names start with this are never sent.
MAX_BATCH_SIZE = 1000
# The fields that an expression over an answer, or over a batch, is given.
ANSWER = ("status", "headers", "body")
BATCH = ("items",)


@frozen
class MaxFailed:
    amount: float
    is_percentage: bool

    def is_reached(self, failed: int, rows: int) -> bool:
        limit = self.amount * rows / 100 if self.is_percentage else self.amount
        return failed >= max(round(limit, 6), 1)

    def __str__(self) -> str:
        return f"{self.amount:.7g}{'%' * self.is_percentage}"


def _max_failed(text: str) -> MaxFailed | None:
    if text.lower() in ("", "none"):
        return None
    if share := re.fullmatch(r"(\d*[.,]?\d+) ?(?:%|percent)", text.lower()):
        limit = MaxFailed(float(share[1].replace(",", ".")), is_percentage=True)
    elif count := re.fullmatch(r"(\d+|[1-9]\d{0,2}(?:[,_ ]\d{3})+)(?: rows?)?", text.lower()):
        limit = MaxFailed(int(re.sub(r"\D", "", count[1])), is_percentage=False)
    else:
        raise ValueError(text)
    if not limit.amount:
        raise Invalid("To pause at the first failure, write 1. For no limit, write none.")
    if limit.is_percentage and limit.amount > 100:
        raise ValueError(text)
    return limit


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


def _header_row(text: str) -> int | None:
    if text.lower() in ("", "auto"):
        return None
    return 0 if text.lower() == "none" else whole_number(0, 10_000).read(text)


def _columns(text: str) -> tuple[str, ...]:
    if text.lower() in ("", "none"):
        return ()
    is_json = re.match(r'\[\s*"', text)
    names = json.loads(text) if is_json else split_list(text)
    has_gap = not is_json and re.search(r"(^|,)\s*,", text)
    if has_gap or not all(isinstance(name, str) and name.strip() for name in names):
        raise Invalid("Every column needs a name.")
    names = tuple(name.strip() for name in names)
    if len(set(names)) < len(names):
        raise Invalid("Two columns have the same name.")
    if any(name.startswith(RESERVED) for name in names):
        raise Invalid(f"Names that start with {RESERVED} are reserved.")
    return names


def _vendor(text: str) -> str:
    if (name := text.lower()) in ("", "none"):
        return ""
    from sluice.processor.api import recipes  # Only a stack that sets `vendor` needs it.

    if name not in recipes.names():
        raise Invalid(f"The recipes are: {', '.join(recipes.names())}.")
    return name


def _recipe(vendor: str) -> Mapping[str, str]:
    from sluice.processor.api import recipes

    return recipes.defaults(vendor) if vendor else {}


VENDOR = Reader(_vendor, "the name of a recipe, or none", recipe=_recipe)
URL = Reader(
    credentials.read_url_template,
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
METHOD = Reader(
    lambda text: one_of("post", "put", "patch", "delete", "get").read(text).upper(),
    "one of: POST, PUT, PATCH, DELETE, GET",
)
MAX_FAILED = Reader(_max_failed, "a number of rows such as 100, a share such as 5%, or none")
ENCODING = Reader(_encoding, "an encoding, such as utf-8, windows-1252 or utf-16")
HEADER_ROW = Reader(_header_row, "a row's number from 1 to 10000, none or auto")
COLUMNS = Reader(
    _columns, 'names such as Date, Amount, Payee; a list such as ["a,b", "c"]; or none'
)
SHEET = Reader(str, "a sheet's name, or its position from 1")


def expression(
    description: str, given: tuple[str, ...] = (), *, finds_items: bool = False
) -> Expression | None:
    def read(text: str) -> Expression | None:
        # Quotes that a shell left on would make a valid expression with another meaning.
        if re.fullmatch(r"""(["'])(?:\\.|(?!\1)[^\\])*\1""", text, re.DOTALL):
            raise Invalid(
                "All of it is in quotes, so it would always give the same text. Remove the quotes, "
                "or put a column's name in backticks. If you do mean a fixed text, add parentheses."
            )
        return expressions.read(text, given, finds_items=finds_items)

    return setting(Reader(read, JSONATA.allowed, is_expression=True), "", description=description)


@frozen(kw_only=True)
class Settings:
    vendor: str = setting(VENDOR, "", description="A recipe of defaults for a well-known API")
    url: str = setting(URL, description="Where jobs are posted")
    rate: Rate = setting(
        RATE, description="The most calls to the API, such as 60/min or 100/10s, 250000/day"
    )
    burst: int = setting(
        whole_number(1, 10_000), "1", description="Calls that may go at once after a quiet time"
    )
    # The function runs for five minutes.
    timeout: float = setting(
        duration("100ms", "4m"), "30s", description="The longest that one call may take"
    )
    max_attempts: int = setting(
        whole_number(1, 100), "8", description="Attempts before a failing job is dead-lettered"
    )
    retry_delay: float = setting(
        duration("0s", "1h"), "10s", description="The wait before a first retry. Later ones double."
    )
    retry_statuses: frozenset[int] = setting(
        STATUSES, "401, 408, 409, 425, 5xx", description="Statuses after which a job is retried"
    )
    outage_statuses: frozenset[int] = setting(
        STATUSES,
        "3xx, 401-403, 407, 408, 5xx",
        description="Statuses that can open the circuit breaker",
    )
    skip_after: float = setting(
        duration("1s", "12d"),
        "7d",
        description="How long one failing job may hold a FIFO group, if no other job can be tried",
    )
    retry_on_timeout: bool = setting(
        SWITCH, "true", description="Whether to repeat a call that may have reached the API"
    )
    payload: str = setting(
        one_of("bytes", "reference", "rows"),
        "bytes",
        description="Whether an upload is sent as its bytes, as a reference, or row by row",
    )
    delimiter: str | None = setting(
        DELIMITER, "auto", description="What separates the columns of a CSV file"
    )
    encoding: str = setting(ENCODING, "utf-8", description="The text encoding of a file of rows")
    header_row: int | None = setting(HEADER_ROW, "", description="The row that names the columns")
    columns: tuple[str, ...] = setting(
        COLUMNS, "", description="The names of the columns, for a file without a usable header"
    )
    sheet: str = setting(SHEET, "", description="The sheet of a workbook that holds the rows")
    idempotency_key: str = setting(
        EXPRESSION, "", description="The column or field that identifies a row or a JSON job"
    )
    send_changed: bool = setting(
        SWITCH, "false", description="Whether to send a delivered record again if it has changed"
    )
    headers: credentials.Headers = setting(HEADERS, "", description="Headers for every call")
    auth: credentials.Fixed | credentials.OAuth2 | None = setting(
        AUTH, "", description="The API's credentials"
    )
    signing_secret: SigningSecret | None = setting(
        SIGNING_SECRET, "", description="Signs each request as Standard Webhooks does"
    )
    method: str = setting(METHOD, "POST", description="The HTTP method of each call")
    body: Expression | None = expression("Turns a record into the item that is sent")
    format: str = setting(one_of(*FORMATS), "json", description="How a request's body is encoded")
    batch_size: int = setting(
        whole_number(1, MAX_BATCH_SIZE), "1", description="The most items in one call"
    )
    batch_body: Expression | None = expression(
        "Turns a batch's items into the request's body", BATCH
    )
    item_errors: Expression | None = expression(
        "Finds the failed items in the answer to a batch", ANSWER + BATCH, finds_items=True
    )
    item_count: Expression | None = expression(
        "Counts the items that an answer accounts for", ANSWER + BATCH
    )
    item_key: Expression | None = expression("The key by which the API knows an item")
    wait_if: Expression | None = expression("True for an answer that is a throttle", ANSWER)
    retry_if: Expression | None = expression(
        "True for an answer after which a job is retried", ANSWER
    )
    fail_if: Expression | None = expression("True for an answer that dead-letters its job", ANSWER)
    stop_if: Expression | None = expression("True for an answer that stops all deliveries", ANSWER)
    cost: Expression | None = expression("How much of `cost_rate` a record uses")
    cost_rate: Rate = setting(
        COST_RATE, "", description="The most that calls may cost, such as 90000/min"
    )
    max_failed: MaxFailed | None = setting(
        MAX_FAILED, "", description="The count or share of failed rows that pauses an upload"
    )
    keep_answers: bool = setting(
        SWITCH, "false", description="Whether to store each record's answer in S3"
    )
    paused: bool = setting(SWITCH, "false", description="Stops deliveries. Jobs stay queued.")

    @property
    def sends_lists(self) -> bool:
        """Whether a request's body is a batch, even if it holds only one item."""
        return self.batch_size > 1 or self.batch_body is not None

    @property
    def has_batches(self) -> bool:
        return self.sends_lists or bool(self.item_errors or self.item_count)

    @property
    def max_cost(self) -> float:
        """The most that one call may cost."""
        return min((quota.amount for quota in self.cost_rate.quotas), default=math.inf)
