"""One request and its answer: the port that `http.py` implements."""

from collections.abc import Mapping
from typing import Protocol

from attrs import field, frozen

from sluice.jobs.job import MAX_ANSWER_BYTES, Body, Response


@frozen
class Request:
    method: str
    url: str = field(repr=False)
    headers: Mapping[str, str] = field(repr=False)
    body: Body | None = field(repr=False)
    answer_limit: int = MAX_ANSWER_BYTES
    """How many bytes of the answer's body are read."""


class NoAnswer(Exception):
    def __init__(self, text: str, *, timed_out: bool, may_have_arrived: bool) -> None:
        super().__init__(text)
        self.timed_out, self.may_have_arrived = timed_out, may_have_arrived


class Http(Protocol):
    def send(self, request: Request, timeout: float) -> Response:
        """The timeout is for the whole exchange. Raises NoAnswer."""
