"""One HTTP exchange at a time, with no retries, no redirects, and a deadline for the whole of it.

A socket's timeout starts again with each byte, so a slow answer could outlast the invocation. The
connection is therefore held directly, where a timer can shut it.
"""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError
from urllib3.util import Url, parse_url

from sluice.jobs.job import Response
from sluice.processor.api.exchange import NoAnswer, Request

LONGEST_CONNECT = 5.0
LONGEST_IDLE = 2.0  # A server that closes an idle connection just as it is used looks like a fault.

_BROKEN = (HTTPError, HTTPException, OSError)


class _HeadersCut(Exception):
    """The connection broke after the final status had arrived."""

    def __init__(self, status: int) -> None:
        self.status = status


class _FinalResponse(HTTPResponse):
    """Skips every interim answer, such as 103 Early Hints. Python skips only 100 Continue."""

    def begin(self) -> None:
        self.status = 0
        try:
            while self.status < 200 and self.status != HTTPStatus.SWITCHING_PROTOCOLS:
                self.headers = None  # type: ignore[assignment]  # Or `begin` would do nothing.
                super().begin()
        except OSError:
            if self.status < 200:
                raise
            raise _HeadersCut(self.status) from None


class Connection:
    def __init__(self) -> None:
        self._open: HTTPConnection | None = None
        self._origin: tuple[object, ...] = ()
        self._used_at = 0.0

    def send(self, request: Request, timeout: float) -> Response:
        url, ends_at = parse_url(request.url), time.monotonic() + timeout
        connection = self._connect(url, timeout)
        connection.timeout = timeout
        with _shut_at(connection.sock, ends_at) as was_shut:
            try:
                response = _exchange(connection, url, request, was_shut)
            except _BROKEN as error:
                timed_out = was_shut.is_set() or isinstance(error, TimeoutError)
                what = f"gave no answer in {timeout:g} s" if timed_out else "dropped the connection"
                text = f"{url.host} {what}."
                raise NoAnswer(text, timed_out=timed_out, may_have_arrived=True) from None
            finally:
                self._open, self._used_at = connection, 0.0
        # A server that refuses a request may not have read all of it.
        if response.is_whole and 200 <= response.status < 300:
            self._used_at = time.monotonic()
        else:
            connection.close()
        return response

    def _connect(self, url: Url, timeout: float) -> HTTPConnection:
        origin, is_fresh = (url.scheme, url.netloc), time.monotonic() - self._used_at < LONGEST_IDLE
        if self._open and origin == self._origin and is_fresh and self._open.is_connected:
            return self._open
        if self._open:
            self._open.close()
        host, limit = (url.host or "").strip("[]"), min(timeout, LONGEST_CONNECT)
        connection = (
            HTTPSConnection(host, url.port or 443, timeout=limit, ssl_context=_trust())
            if url.scheme == "https"
            else HTTPConnection(host, url.port or 80, timeout=limit)
        )
        connection.response_class = _FinalResponse
        self._open, self._origin = None, origin
        try:
            connection.connect()
        except _BROKEN as error:
            connection.close()
            is_late = isinstance(error, ConnectTimeoutError | TimeoutError)
            raise NoAnswer(
                f"Could not connect to {url.host}: {error.__cause__ or error}",
                timed_out=is_late and not isinstance(error, NewConnectionError),
                may_have_arrived=False,
            ) from None
        return connection


def _exchange(
    connection: HTTPConnection, url: Url, request: Request, was_shut: threading.Event
) -> Response:
    try:
        # A server may refuse a large body, and hang up, before it has all been sent.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.request(
                request.method,
                url.request_uri,
                request.body,
                request.headers,
                preload_content=False,
            )
        answer = connection.getresponse()
    except _HeadersCut as cut:
        return Response(cut.status, {}, b"", is_whole=False)
    except BaseException:
        connection.close()
        raise
    body, is_whole, limit = b"", False, request.answer_limit
    with suppress(*_BROKEN):  # The status counts even if the body breaks off.
        body = answer.read(limit + 1)
        is_whole = len(body) <= limit and not answer.length_remaining
    is_whole = is_whole and not was_shut.is_set()
    if not is_whole:
        answer.close()
    headers = {name.lower(): value for name, value in answer.headers.itermerged()}
    return Response(answer.status, headers, body[:limit], is_whole, limit)


@contextmanager
def _shut_at(sock: socket.socket, ends_at: float) -> Iterator[threading.Event]:
    was_shut = threading.Event()

    def shut() -> None:
        was_shut.set()
        with suppress(OSError):
            socket.socket.shutdown(sock, socket.SHUT_RDWR)  # The TLS layer is busy reading.

    timer = threading.Timer(ends_at - time.monotonic(), shut)
    timer.start()
    try:
        yield was_shut
    finally:
        timer.cancel()


@cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context()
