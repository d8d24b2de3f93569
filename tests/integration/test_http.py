"""The processor's connection, against real sockets on loopback."""

import gzip
import socket
import ssl
import struct
import threading
import time
from contextlib import contextmanager, suppress

import pytest
import trustme

from sluice.jobs.job import MAX_ANSWER_BYTES
from sluice.ports import CallFailed
from sluice.processor import http
from sluice.processor.api.exchange import NoAnswer, Request
from sluice_cli.local.api import Answer, serving
from sluice_cli.local.emulator import free_port


def post(url, body=b"{}", timeout=5, connection=None, **headers):
    return (connection or http.Connection()).send(Request("POST", url, headers, body), timeout)


@contextmanager
def raw_server(talk):
    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.recv(65536)
            talk(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"


def drip(start):
    def talk(connection):
        connection.sendall(start)
        for _ in range(1000):
            connection.sendall(b"a")
            time.sleep(0.02)

    return talk


def reset_after(start):
    def talk(connection):
        connection.sendall(start)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    return talk


def test_a_stream_is_sent_with_its_length_and_a_redirect_is_not_followed():
    with serving(lambda _: Answer(307, {"Location": "/other"})) as api:
        response = post(f"{api.url}/é?a=1", [b"ab", b"c"], **{"Content-Length": "3"})
    assert response.status == 307
    assert response.headers["location"] == "/other"
    assert [(call.path, call.body) for call in api.calls] == [("/jobs/%C3%A9?a=1", b"abc")]


@pytest.mark.parametrize("is_packed", [False, True])
def test_an_answer_is_read_up_to_the_requests_limit(is_packed):
    body, limit = b"x" * 3 * MAX_ANSWER_BYTES, 3 * MAX_ANSWER_BYTES
    packed = Answer(200, {"Content-Encoding": "gzip"}, gzip.compress(body))
    with serving(lambda _: packed if is_packed else Answer(body=body)) as api:
        whole, cut = (
            http.Connection().send(Request("GET", api.url, {}, None, each), 5)
            for each in (limit, limit - 1)
        )
    assert (whole.body, whole.is_whole, cut.is_too_large) == (body, True, True)


def test_one_connection_carries_on_after_answers_of_every_kind():
    huge = Answer(body=b"x" * 3 * MAX_ANSWER_BYTES)
    answers = iter(
        [
            huge,
            Answer(204),
            Answer(500),
            Answer(headers={"Connection": "close"}),
            Answer(body=b"ok"),
        ]
    )
    connection = http.Connection()
    with serving(lambda _: next(answers)) as api:
        got = [post(api.url, connection=connection) for _ in range(5)]
    assert [(len(each.body), each.is_whole) for each in got] == [
        (MAX_ANSWER_BYTES, False),
        *[(0, True)] * 3,
        (2, True),
    ]


def test_the_timeout_holds_against_a_status_that_never_ends():
    with raw_server(drip(b"HTTP/1.1 2")) as url, pytest.raises(NoAnswer) as caught:
        post(url, timeout=0.3)
    assert caught.value.timed_out
    assert caught.value.may_have_arrived


@pytest.mark.parametrize("rest", [b"X-Slow: ", b"Connection: close\r\n\r\n"])
def test_a_status_stands_when_the_rest_never_ends(rest):
    with raw_server(drip(b"HTTP/1.1 201 Created\r\n" + rest)) as url:
        response = post(url, timeout=2)  # Long enough for a busy machine to send the status.
    assert response.status == 201
    assert not response.is_whole


@pytest.mark.parametrize("rest", [b"", b"X-Cut: a", b"Content-Length: 9\r\n\r\nab"])
def test_a_status_stands_when_the_connection_is_reset_after_it(rest):
    with raw_server(reset_after(b"HTTP/1.1 201 Created\r\n" + rest)) as url:
        response = post(url, None)
    assert response.status == 201
    assert not response.is_whole


@pytest.mark.parametrize("start", [b"HTTP/1.1 20", b"HTTP/1.1 103 Early Hints\r\nLink: </"])
def test_a_reset_before_the_final_status_is_no_answer(start):
    with raw_server(reset_after(start)) as url, pytest.raises(NoAnswer, match="dropped"):
        post(url, None)


def test_an_answer_that_comes_before_a_large_body_is_sent():
    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"
    with raw_server(lambda connection: connection.sendall(refusal)) as url:
        assert post(url, b"x" * 30_000_000).status == 413


@pytest.mark.parametrize("interim", [b"100 Continue", b"102 Processing", b"103 Early Hints"])
def test_interim_answers_are_skipped_and_each_job_gets_its_own_answer(interim):
    def talk(connection):
        for status in (b"200 OK", b"503 Unavailable"):
            connection.sendall(b"HTTP/1.1 %s\r\nLink: </a>\r\n\r\n" % interim * 2)
            time.sleep(0.05)
            connection.sendall(b"HTTP/1.1 %s\r\nContent-Length: 2\r\n\r\nhi" % status)
            connection.recv(65536)

    connection = http.Connection()
    with raw_server(talk) as url:
        got = [post(url, None, connection=connection) for _ in range(2)]
    assert [(each.status, each.body) for each in got] == [(200, b"hi"), (503, b"hi")]
    assert "link" not in got[0].headers


def test_the_timeout_holds_against_interim_answers_that_never_end():
    def talk(connection):
        for _ in range(1000):
            connection.sendall(b"HTTP/1.1 102 Processing\r\n\r\n")
            time.sleep(0.02)

    with raw_server(talk) as url, pytest.raises(NoAnswer, match="no answer"):
        post(url, timeout=0.3)


def test_only_a_refused_connection_surely_did_not_arrive():
    with pytest.raises(NoAnswer) as refused:
        post(f"http://127.0.0.1:{free_port()}/")
    with raw_server(lambda _: None) as url, pytest.raises(NoAnswer) as dropped:
        post(url)
    found = [(each.value.timed_out, each.value.may_have_arrived) for each in (refused, dropped)]
    assert found == [(False, False), (False, True)]


def test_a_body_that_cannot_be_read_is_not_the_apis_fault():
    def broken():
        yield b"a"
        raise CallFailed("S3")

    connection = http.Connection()
    with serving(lambda _: Answer()) as api:
        with pytest.raises(CallFailed):
            post(api.url, broken(), connection=connection, **{"Content-Length": "2"})
        assert post(api.url, connection=connection).status == 200


def test_tls_is_verified_and_has_the_same_deadline(monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with serving(lambda call: Answer(takes=float(call.body)), context) as api:
        with pytest.raises(NoAnswer, match="CERTIFICATE_VERIFY_FAILED"):
            post(api.url, b"0")
        trusting = ssl.create_default_context()
        authority.configure_trust(trusting)
        monkeypatch.setattr(http, "_trust", lambda: trusting)
        assert post(api.url, b"0").status == 200
        with pytest.raises(NoAnswer, match="no answer"):
            post(api.url, b"3", timeout=1)
        with pytest.raises(NoAnswer, match="CERTIFICATE_VERIFY_FAILED"):
            post(api.url.replace("127.0.0.1", "localhost"), b"0")
