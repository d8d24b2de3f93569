import pytest

from sluice.inspector.transient import Verdict, judge


@pytest.mark.parametrize(
    ("cause", "evidence"),
    [
        ("Error: read ECONNRESET", "the code ECONNRESET means a network failure"),
        ("Error: getaddrinfo ENOTFOUND db", "ENOTFOUND"),
        ("Failed: { code: 'ENOTFOUND' }", "ENOTFOUND"),
        ("URLError: <urlopen error [Errno -2] Name or service not known>", "Errno -2"),
        ("java.net.UnknownHostException: db", "UnknownHostException"),
        ("dial tcp: lookup db: no such host", "no such host"),
        ("TypeError: fetch failed", "fetch failed"),
        ("Error: socket hang up", "socket hang up"),
        ("requests.exceptions.ConnectionError: Max retries exceeded", "ConnectionError"),
        ("Net::ReadTimeout", "Timeout"),
        ("Errno::ECONNREFUSED: no", "ECONNREFUSED"),
        ("Sandbox.Timedout: RequestId: 1", "Timedout"),
        ("Task timed out", "timed out"),
        ("Rate exceeded", "Rate exceeded"),
        ("THROTTLING: m", "THROTTLING"),
        ("ClientError: An error occurred (SlowDown) when calling", "SlowDown"),
        ("Failed (Status Code: 400; Error Code: ThrottlingException)", "ThrottlingException"),
        ("403 Client Error: rate limit exceeded", "rate limit exceeded"),
        ("503 Server Error: for url", "503"),
        ("AxiosError: Request failed with status code 429", "429"),
        ("HTTP 500: KeyError: 'sku'", "500"),
        ("Upstream returned 502", "502"),
        ("rpc error: code = Unavailable desc = closing", "Unavailable"),
        ("ServiceUnavailableException: no", "ServiceUnavailable"),
        ("context deadline exceeded", "deadline exceeded"),
        ("PDOException: SQLSTATE[40001]: no", "40001"),
        ("Npgsql.PostgresException: 40P01: no", "40P01"),
        ("OperationalError: (2006, 'no')", "2006"),
        ("(psycopg2.errors.DeadlockDetected) no", "Deadlock"),
        ("MongoNetworkError: no", "NetworkError"),
        ("System.InvalidOperationException: Timeout expired.", "Timeout"),
        ("RuntimeError: wrapped ReadTimeoutError(pool)", "TimeoutError"),
        ('Error: {"error": "timeout"}', "timeout"),
        ("CacheInvalidationTimeoutError: no", "TimeoutError"),
        ("InvalidResponseError: HTTP 503", "503"),
        ("ServerDisconnectedError: no", "Disconnected"),
        ("psycopg2.errors.LockNotAvailable: no", "LockNotAvailable"),
        ("psycopg2.errors.AdminShutdown: no", "AdminShutdown"),
        ("FATAL: remaining connection slots are reserved", "connection slots"),
        ("Error: 14 UNAVAILABLE: no", "UNAVAILABLE"),
        ('Post "https://example.com": unexpected EOF', "EOF"),
        ("driver: bad connection", "bad connection"),
        ("ORA-12170: no", "a timeout"),
        ("insert into t (a) values ('ENOENT') - deadlock", "deadlock"),
    ],
)
def test_transient_causes(cause, evidence):
    verdict = judge(cause)
    assert verdict.is_transient
    assert evidence in verdict.reason


@pytest.mark.parametrize(
    ("cause", "evidence"),
    [
        ("TypeError: request() got an unexpected keyword argument 'timeout'", "TypeError"),
        ("request() got an unexpected keyword argument 'timeout'", "keyword argument"),
        ("KeyError: 'timeout'", "the type KeyError means a bug or bad data"),
        ("Error: KeyError: 'ECONNRESET'", "KeyError"),
        ("'timeout'", "no type, code or word"),
        ("RateLimitError: Error code: 429 - {'code': 'insufficient_quota'}", "insufficient_quota"),
        ("ConnectionError: [SSL: CERTIFICATE_VERIFY_FAILED]", "CERTIFICATE_VERIFY_FAILED"),
        ("HTTPError: 400 Client Error: the timeout is too long", "400"),
        ("Status 501: no", "501"),
        ("An error occurred (ValidationException) when calling: timeout", "ValidationException"),
        ("InvalidTimeoutError: no", "Invalid"),
        ("AccessDenied", "AccessDenied"),
        ("SQLSTATE[23505]: the key timeout exists", "23505"),
        ('column "timeout" does not exist', "no type, code or word"),
        ("Error: timeout must be a number", "timeout must"),
        ("Error: No page at https://example.com/timeout", "no type, code or word"),
        ("NonRetryableError: no", "no type, code or word"),
        ("Order 503 is unknown", "no type, code or word"),
        ("Error: 500 rows were skipped", "no type, code or word"),
        ("NonRetryableError: the call timed out", "a retry cannot help"),
        ("shop.PermanentError: HTTP 503", "a retry cannot help"),
        ("UnretryableError", "no type, code or word"),
        ("violates a constraint. Failing row contains (1, status 503)", "violates"),
        ("duplicate key. Key (code)=(ETIMEDOUT) already exists.", "duplicate key"),
        ("SQLSTATE[08P01]: too few parameters", "no type, code or word"),
        ("SQLSTATE[2201B]: timeout", "2201B"),
        ("Mail refused with code 554", "no type, code or word"),
        ("Error: no environment variable DB_TIMEOUT", "no type, code or word"),
        ("column jobs.timeout does not exist", "no type, code or word"),
        ("ProductUnavailableError: sold out", "no type, code or word"),
        ("Bad runtime output", "no type, code or word"),
    ],
)
def test_permanent_causes(cause, evidence):
    verdict = judge(cause)
    assert not verdict.is_transient
    assert evidence in verdict.reason


@pytest.mark.parametrize(
    "cause", ["SecretTimeoutError: x", "code: secret_not_found", "secret timed out", "Secret: x"]
)
def test_a_reason_quotes_nothing_of_the_users_own(cause):
    assert "secret" not in judge(cause).reason.lower()


def test_an_empty_cause_has_no_reason():
    assert judge("") == Verdict(False, "")
