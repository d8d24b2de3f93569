"""What a user's own function is given, and the ways in which it can fail."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from attrs import field, frozen

from sluice.ports import Upload

Body = bytes | Iterable[bytes]

MAX_ANSWER_BYTES = 1024 * 1024
MAX_KEPT_BYTES = 32 * 1024 * 1024
"""The limit with `keep_answers`. The processor has 512 MB, and holds a few copies of a body."""
ANY_JOB = "any job"
"""The failure signature of an endpoint failure: one that any job could have met."""


@frozen
class Job:
    key: str
    """The same on every attempt, and for every repeat."""
    body: Body = field(default=b"", repr=False)
    """An object's bytes are streamed, and can be read more than once."""
    headers: Mapping[str, str] = field(factory=dict)
    data: Any = field(default=None, repr=False)
    """The body as parsed JSON, unless it is an object's bytes."""
    attributes: Mapping[str, str | bytes] = field(factory=dict, repr=False)
    upload: Upload | None = None
    row: int | None = None
    attempt: int = 1
    method: str = "POST"


class Failure(Exception):
    is_transient = False
    may_be_repeated = True
    """False if another try could do the work twice."""
    follows_a_success = False
    """True if the job's calls had succeeded. It then spends an attempt even in an outage."""
    is_unanswered = False
    """True if the request may have arrived, and its answer was lost."""
    stops_deliveries = False
    """True if no job can succeed until a person has acted."""

    def __init__(self, reason: str, code: str, status: int | None, likeness: str) -> None:
        super().__init__(reason)
        self.reason, self.code, self.status = str(reason), code, status
        self.likeness = likeness
        """The failure signature. It is ANY_JOB for an endpoint failure, and other text for a
        rejection by the API. It is empty if the failure says nothing about the API."""
        self.after = 0.0


class Retry(Failure):
    """Try the job again later, and no sooner than `after` seconds. It spends an attempt."""

    is_transient = True

    def __init__(
        self,
        reason: str = "",
        *,
        after: float = 0.0,
        code: str = "retry",
        status: int | None = None,
        likeness: str = ANY_JOB,
    ) -> None:
        super().__init__(reason, code, status, likeness)
        self.after = float(after)
        if not math.isfinite(self.after):
            raise ValueError("`after` is a number of seconds")


class Throttled(Retry):
    """The API asks for a pause. Every job waits, and this one spends no attempt."""

    def __init__(self, reason: str = "", *, after: float | None = None) -> None:
        super().__init__(reason, after=after or 0.0, code="throttled")
        self.names_a_time = after is not None


class GiveUp(Failure):
    """Make the job a dead letter now."""

    def __init__(
        self,
        reason: str = "",
        *,
        code: str = "gave-up",
        status: int | None = None,
        likeness: str = "",
    ) -> None:
        super().__init__(reason, code, status, likeness)


class CutAnswer(json.JSONDecodeError):
    """The answer's JSON cannot be parsed, because only its start was read."""

    def __init__(self, response: "Response") -> None:
        super().__init__("", "", 0)
        self.is_too_large = response.is_too_large
        cut = f"was cut at Sluice's limit of {response.limit >> 20} MiB"
        how = cut if self.is_too_large else f"broke off after {len(response.body):,} bytes"
        self.args = (f"The answer {how}, so its JSON is incomplete.",)


@frozen
class Response:
    status: int
    headers: Mapping[str, str] = field(factory=dict)
    """Names are in lower case."""
    body: bytes = field(default=b"", repr=False)
    is_whole: bool = True
    """False if the body was cut short, by the cap on its size or by the timeout."""
    limit: int = field(default=MAX_ANSWER_BYTES, repr=False, eq=False)
    """The cap on the body's size, in bytes."""

    @property
    def is_too_large(self) -> bool:
        return not self.is_whole and len(self.body) >= self.limit

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            if self.is_whole:
                raise
            raise CutAnswer(self) from None


class Api(Protocol):
    def request(
        self,
        method: str,
        url: str = "",
        *,
        body: Body | None = None,
        json: Any = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        check_body: bool = False,
    ) -> Response:
        """One paced call. A status that is neither 2xx nor in `accept` raises Retry or GiveUp.

        With `check_body`, so does a 2xx whose JSON reports an error.
        """

    def wait_turn(self, *, writes: bool = True) -> None:
        """For a call that is made with another client: returns when it may start."""

    def keep(self, answer: Any) -> None:
        """Chooses what `keep_answers` stores: a Response, bytes, text, or a value for JSON.

        By default it stores the last Response that `request` returned.
        """

    def setting(self, name: str, default: str | None = None) -> str:
        """The value of `custom/NAME`. If it is not set and has no default, deliveries stop."""
