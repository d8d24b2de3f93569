"""What APIs say, in their own ways, and what becomes of the job."""

import json
from datetime import UTC, datetime
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice import Response
from sluice.processor.api.answers import judge
from tests.support.processor_rig import URL, ProcessorRig, answer
from tests.support.timeline import START

DAY = 86400
IN_90 = int(START) + 90


def played(response, *jobs, **settings):
    rig = ProcessorRig(**settings)
    rig.api.answer = lambda call: response
    rig.send(*jobs)
    rig.play(3600)
    return rig


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, {"ok": False, "error": "channel_not_found"}, "channel_not_found"),
        (200, '\ufeff{"Success": "false", "Message": "No stock"}', "No stock"),
        (200, {"errors": [{"message": "No such field"}], "data": None}, "No such field"),
        (201, {"errors": {"sku": ["is taken"]}}, "is taken"),
        (200, {"error": {"code": -32602, "message": "Invalid params"}}, "Invalid params"),
        (200, {"status": "error", "message": "Credit limit exceeded"}, "Credit limit"),
        (200, {"statusCode": 400, "body": "No sku"}, "No sku"),
        (200, {"errcode": 40003, "errmsg": "invalid openid"}, "invalid openid"),
        (200, {"result": {"success": False, "reason": "Closed"}}, "Closed"),
        (200, {"errors": [], "ok": False}, '"ok": false'),
        (200, {"errors": 200}, "200"),
        (200, {"data": {"orderCreate": {"userErrors": [{"message": "No line"}]}}}, "No line"),
        (200, [{"success": True}, {"success": False, "errors": ["DUPLICATE"]}], "DUPLICATE"),
        (200, {"errors": True, "items": [{"index": {"status": 400, "error": "Bad"}}]}, "Bad"),
        (200, {"errors": [{"message": "Invalid author"}]}, "Invalid author"),
        (207, {"results": [{"id": 1}], "errors": [{"message": "Bad value"}]}, "Bad value"),
        (207, {"rows": [{"status": 201}, {"status": 409, "detail": "Exists"}]}, "Exists"),
        (200, {"data": [{"status": "error", "message": "Bad data"}]}, "Bad data"),
        (200, {"data": {"status": "error", "message": "Bad data"}}, "Bad data"),
        (200, {"data": {"createIssue": {"errors": ["No title"], "issue": None}}}, "No title"),
        (200, {"data": {"issueCreate": {"success": False}}}, "false"),
        (200, {"messages": [{"status": "3", "error-text": "Bad number"}]}, "Bad number"),
        (200, {"insertErrors": [{"index": 0, "errors": [{"reason": "invalid"}]}]}, "invalid"),
        (200, {"Fault": {"Error": [{"Message": "Stale"}]}}, "Stale"),
        (200, {"compositeResponse": [{"httpStatusCode": 400, "body": ["No id"]}]}, "No id"),
        (200, {"json": {"errors": [["NO_TEXT"]]}}, "NO_TEXT"),
        (200, {"status": False, "message": "No bank"}, "No bank"),
        (200, {"error_msg": "No bank"}, "No bank"),
        (200, {"code": 19001, "msg": "param invalid"}, "param invalid"),
        (200, {"Ack": "Failure"}, "Failure"),
        (200, {"status": "KO"}, "KO"),
        (200, {"errors": [{"message": "No sku", "code": "INTERNAL_SERVER_ERROR"}]}, "No sku"),
        (200, {"code": 4003, "message": "OVER_LIMIT"}, "OVER_LIMIT"),
        (200, {"code": 1001, "message": "Completed with errors"}, "with errors"),
        (201, {"id": 1, "status": "error", "message": "No sku"}, "No sku"),
        (201, {"id": 1, "errorMessage": "Invalid number"}, "Invalid number"),
        (200, {"messages": {"resultCode": "Error", "message": [{"text": "No sku"}]}}, "No sku"),
        (200, {"code": "BadEmail", "msg": "Invalid email"}, "Invalid email"),
        (200, {"retCode": 10001, "retMsg": "params error"}, "params error"),
        (200, {"error": {"code": 0, "message": "Unknown customer"}}, "Unknown customer"),
        (200, {"Entries": [{"ErrorCode": "MalformedDetail"}]}, "MalformedDetail"),
        (200, [{"status": "rejected", "reject_reason": "hard-bounce"}], "hard-bounce"),
        (200, {"ok": False, "error": "The list exceeds the API limit of 50"}, "limit of 50"),
        # Sending these again would repeat what was accepted.
        (200, {"data": {"a": {"id": 1}, "b": None}, "errors": ["Throttled"]}, "Throttled"),
        (200, {"data": {"a": {"id": 1}}, "errors": ["Access denied for b"]}, "Access denied"),
        (201, {"id": 1, "success": False}, "false"),
        (201, {"id": 1, "errors": ["Rate limit exceeded"]}, "Rate limit"),
        (200, {"messages": [{"id": 1}], "errors": ["Throttled"]}, "Throttled"),
        (200, {"new_members": [{"id": 1}], "errors": ["Try again later"]}, "Try again"),
        (207, {"rows": [{"status": 201}, {"status": 429, "error": "Throttled"}]}, "Throttled"),
    ],
)
def test_a_no_inside_a_2xx_is_a_letter_with_its_cause_after_one_call(status, body, cause):
    rig = played(answer(status, body), {"n": 1})
    [found] = rig.causes
    assert cause in found["detail"]
    assert found | {"detail": ""} == {
        "code": "refused",
        "detail": "",
        "status": status,
        "transient": False,
        "attempts": 1,
    }
    assert len(rig.api.calls) == 1


def test_any_number_of_refusals_are_letters_and_none_counts_as_delivered():
    rig = played(answer(200, {"ok": False, "error": "channel_not_found"}), *range(60))
    assert len(rig.letters) == len(rig.api.calls) == 60
    assert {name for name, _ in rig.metrics} == {"DeadLettered"}


def test_a_refusal_is_seen_in_an_answer_that_is_too_long_to_read_whole():
    response = Response(200, body=b'{"took": 3, "errors": true, "items": [{"ind', is_whole=False)
    assert not judge(response, START).is_success


@pytest.mark.parametrize(
    "body",
    [
        *["", "OK", "error", "null", "[1, null, []]", "<html>rate limit</html>", "[" * 100_000],
        *[{"errors": each} for each in ([], {}, None, False, 0, "", {"base": []})],
        {"ok": True, "error": None, "error_code": None, "warning": "missing_charset"},
        {"ErrorCode": 0, "Message": "OK"},
        {"errorCode": "200"},
        {"errorCode": "000", "errorMessage": "All went well"},
        {"error": {"code": 0, "message": "Operation completed"}},
        {"code": 10000, "msg": "Success", "maxErrors": 5},
        {"data": {"id": 1, "status": "failed", "requirements": {"errors": ["Old"]}}},
        {"error": {"code": "ok", "message": "", "log_id": "a1"}},
        {"errors": False, "items": [{"index": {"status": 201}}]},
        {"data": {"orderCreate": {"userErrors": [], "order": {"status": "failed"}}}},
        [{"id": "1", "success": True, "errors": []}],
        {"text": "Too many requests", "code": 404, "result": 500},
        {"code": 202, "message": "10 imported, 0 failed"},
        {"code": 1000, "message": "Success, with 0 errors"},
        {"id": 1, "code": "10023", "description": "Acme Limited"},
        {"code": "ACCEPTED", "message": "Retry after 30 seconds for its status"},
        {"error": {"code": 0, "message": "Message sent"}},
        {"id": "a", "errors": {"object": "list", "data": []}},
    ],
    ids=lambda body: str(body)[:40],
)
def test_a_success_stays_a_success(body):
    assert judge(answer(200, body), START).is_success


@pytest.mark.parametrize(
    ("job", "body"),
    [
        ({"ok": False}, {"id": 1, "ok": False}),
        ({"build": {"errors": ["Rate limited"]}}, {"id": 1, "errors": ["Rate limited"]}),
        ({"error": {"message": "a", "code": "b"}}, {"error": {"code": "b", "message": "a"}}),
        ({"Error Code": "17"}, {"error_code": 17}),
        ({"status": "error"}, {"status": "error", "message": "Created"}),
        ({"status": "failed"}, {"status": "failed", "message": "Recorded the failure"}),
        ({"error": "Rate limit exceeded\n"}, {"error": "Rate limit exceeded"}),
        ({"description": "Fail-safe valve"}, {"code": "V17", "description": "Fail-safe valve"}),
        ({"status": "error"}, {"data": {"id": 1, "status": "error"}}),
        ({"Status": "FAILED", "success": "false"}, {"status": "failed", "success": False}),
    ],
)
def test_an_echo_of_the_jobs_own_field_is_a_success(job, body):
    rig = played(answer(200, body), job)
    rig.send(rig.upload("a.json", json.dumps(job).encode()))
    rig.play(60)
    assert rig.metrics == [("Delivered", 1)] * 2


def test_an_echo_hides_no_error_beside_it():
    rig = played(answer(200, {"ok": False, "error": "too_long"}), {"ok": False})
    assert rig.causes[0]["detail"] == "HTTP 200: too_long"


def test_an_echo_hides_no_complaint_beside_it():
    rig = played(answer(200, {"status": "error", "message": "Invalid host"}), {"status": "error"})
    assert "Invalid host" in rig.causes[0]["detail"]


@pytest.mark.parametrize("fields", [{"status": "failed"}, {"status_code": 429}])
def test_the_state_of_a_record_that_was_created_is_no_error(fields):
    assert judge(answer(201, {"id": 93, **fields}), START).is_success


def test_a_field_deep_in_the_job_hides_no_error_that_has_its_own_message():
    job = {"events": [{"status": "error"}]}
    rig = played(answer(200, {"status": "error", "message": "No project"}), job)
    assert "No project" in rig.causes[0]["detail"]


def test_a_job_that_mentions_a_throttle_can_be_throttled():
    response = answer(200, {"ok": False, "error": "ratelimited"})
    assert judge(response, START, sent=b'{"text": "We got ratelimited"}').counts_as == 429


THROTTLES = [
    answer(200, {"errors": [{"message": "Wait", "extensions": {"code": "THROTTLED"}}]}),
    answer(200, {"errors": [{"type": "RATE_LIMITED"}]}),
    answer(200, {"ok": False, "error": "ratelimited"}),
    answer(200, {"status": "OVER_QUERY_LIMIT"}),
    answer(200, {"status": 429, "error": "Wait"}),
    answer(200, {"code": 40100, "message": "Too many requests", "data": {}}),
    answer(200, {"code": "SLOW", "message": "Rate limit exceeded"}),
    answer(200, {"errcode": 130101, "errmsg": "send too fast"}),
    answer(200, {"success": False, "error": "Rate limit exceeded", "details": ["100 a minute"]}),
    answer(403, "This call exceeds your daily API quota"),
    answer(413, "This request was rate-limited"),
    answer(400, "Only 10 requests per minute are allowed"),
    answer(200, {"errors": True, "items": [{"index": {"status": 429, "error": {"type": "es"}}}]}),
    answer(200, {"errors": ["Not now"]}, retry_after="5"),
    answer(200, {"errors": ["Not now"]}, x_ratelimit_remaining="0"),
    answer(200, {"success": False, "errors": [{"message": "Max rate limit '100' exceeded"}]}),
    answer(200, {"success": False, "errors": [{"message": "Daily quota reached"}]}),
    answer(400, {"__type": "ThrottlingException"}),
    answer(400, {"__type": "ProvisionedThroughputExceededException"}),
    answer(400, "Quota exceeded", retry_after="5"),
    answer(418, "Way too many requests", retry_after="5"),
    answer(422, "Rate limit exceeded"),
    answer(400, {"error": {"message": "(#4) Application request limit reached"}}),
    answer(403, retry_after="5"),
    answer(403, x_ratelimit_remaining="0"),
    answer(403, {"message": "You have exceeded a secondary rate limit."}),
    answer(403, [{"errorCode": "REQUEST_LIMIT_EXCEEDED"}]),
    answer(403, {"error": {"errors": [{"reason": "userRateLimitExceeded"}]}}),
    answer(403, {"error": {"errors": [{"reason": "quotaExceeded"}]}}),
    answer(403, "<h1>Too Many Requests</h1>"),
    answer(420),
    answer(423),
    answer(477, retry_after="5"),
    answer(503, retry_after="5"),
    answer(503, "<Code>SlowDown</Code>"),
]


@pytest.mark.parametrize("throttle", THROTTLES, ids=lambda each: f"{each.status} {each.body[:40]}")
def test_later_in_any_wording_pauses_every_job_and_spends_no_attempt(throttle):
    rig = ProcessorRig(max_attempts="1", retry_on_timeout="false")
    rig.api.script(*[throttle] * 3)
    rig.send({"n": 1}, {"n": 2})
    rig.play()
    assert sorted(call.data["n"] for call in rig.api.calls[3:]) == [1, 2]
    assert rig.api.calls[1].at - rig.api.calls[0].at >= 5
    assert rig.letters == []


@pytest.mark.parametrize(
    "response",
    [
        answer(403, "Forbidden", x_ratelimit_remaining="4999", x_ratelimit_reset=str(IN_90)),
        answer(403, {"reason": "storageQuotaExceeded"}),
        answer(403, "The plan Rate limit is not yours"),
        answer(400, "Credit limit exceeded"),
        answer(400, "Payload size exceeds the API limit of 10MB"),
        answer(400, "The number of recipients exceeds the API limit of 50"),
        answer(400, "requests_per_minute is too fast"),
        answer(403, "Retry in the EU region"),
        answer(400, "turnover_rate must be a number"),
        answer(403, "Retry after you have verified your email"),
        answer(403, "Transfer exceeds daily limit"),
        answer(400, {"rate_limit": ["must be a number"]}),
        answer(422, "Too many requests in this batch", retry_after="86400"),
        answer(500, "Something went wrong. Try again later."),
    ],
)
def test_what_only_resembles_a_throttle_pauses_nothing(response):
    verdict = judge(response, START, sent=b'{"plan": "Rate limit"}')
    assert verdict.counts_as == response.status
    assert verdict.quota_returns_in is None


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": formatdate(IN_90, usegmt=True)}, 90),
        ({"retry-after": formatdate(START - 90, usegmt=True)}, 0),
        ({"retry-after": " 0.493 "}, 0.493),
        ({"retry-after": str(IN_90)}, 90),
        ({"retry-after": str(IN_90 * 1000)}, 90),
        ({"retry-after": str(IN_90 * 10**9)}, 90),
        ({"retry-after": "120, 120"}, 120),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(START) - 5)}, None),
        ({"retry-after": "9" * 400}, DAY),
        ({"retry-after-ms": "1500"}, 1.5),
        *[({"retry-after": text}, None) for text in ("nan", "inf", "-5", "soon", "")],
        ({"retry-after": "3", "ratelimit": '"api";r=0;t=12'}, 3),
        ({"x-ratelimit-reset": "30"}, 30),
        ({"x-ratelimit-reset": "3000", "x-ratelimit-remaining": "12"}, None),
    ],
)
def test_the_wait_that_a_throttle_asks_for(headers, seconds):
    assert judge(Response(429, headers), START).retry_after == seconds


@pytest.mark.parametrize(
    ("body", "seconds"),
    [({"parameters": {"retry_after": 35}}, 35), ("A secondary rate limit was exceeded", 60)],
)
def test_a_wait_may_be_in_the_body(body, seconds):
    assert judge(answer(429, body), START).retry_after == seconds


@pytest.mark.parametrize(
    ("remaining", "reset"),
    [
        ("x-ratelimit-remaining", "x-ratelimit-reset"),
        ("x-ratelimit-remaining", "x-ratelimit-reset-after"),
        ("x-rate-limit-remaining", "x-rate-limit-reset"),
        ("ratelimit-remaining", "ratelimit-reset"),
        ("x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"),
        ("vendor-ratelimit-tokens-remaining", "vendor-ratelimit-tokens-reset"),
    ],
)
@pytest.mark.parametrize(
    "text",
    [
        *["90", str(IN_90), f"{IN_90}.0", str(IN_90 * 1000), "1m30s", "90000ms"],
        f"{datetime.fromtimestamp(IN_90, UTC):%Y-%m-%dT%H:%M:%SZ}",
        formatdate(IN_90, usegmt=True),
    ],
)
def test_a_quota_pauses_until_its_reset_only_if_it_is_spent(remaining, reset, text):
    other = {"x-ratelimit-remaining-requests": "5", "x-ratelimit-reset-requests": "1h"}
    for left, seconds in (("0", 90), ("1", None)):
        response = Response(200, {remaining: left, reset: text, **other})
        assert judge(response, START).quota_returns_in == seconds


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"ratelimit": '"day";r=9;t=500, "minute";r=0;t=12'}, 12),
        ({"ratelimit": "limit=100, remaining=0, reset=12"}, 12),
        ({"x-ratelimit-remaining": "0, 14000", "x-ratelimit-reset": "1, 1419704"}, 1),
        ({"x-rate-limit-requests-left": "0", "x-rate-limit-time-reset-ms": "1500"}, 1.5),
        ({"x-ratelimit-reset": "60"}, None),
        (
            {"ratelimit-limit": "9, 0", "ratelimit-remaining": "8, 0", "ratelimit-reset": "1, 60"},
            None,
        ),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(20 * DAY)}, None),
        ({"retry-after": "60"}, None),
    ],
)
def test_other_ways_to_say_that_a_quota_is_spent(headers, seconds):
    assert judge(Response(202, headers), START).quota_returns_in == seconds


@pytest.mark.parametrize(
    "error",
    [
        *["invalid_auth", "missing_scope", "token_revoked", "not_authed", "Invalid API key"],
        {"message": "Log in", "extensions": {"code": "UNAUTHENTICATED"}},
        {"code": 401, "message": "Who are you?"},
    ],
    ids=str,
)
def test_an_error_about_the_credentials_stops_deliveries_and_costs_no_job(error):
    rig = played(answer(200, {"ok": False, "error": error}), *range(20))
    assert rig.letters == []
    assert len(rig.queue.messages) == 20
    assert rig.subjects == ["[test] Deliveries have stopped, because every job fails"]


def test_an_error_about_the_credentials_renews_an_oauth_token():
    token = answer(200, {"access_token": "abcd"})
    auth = {"token_url": "https://login.example/", "client_id": "a", "client_secret": "b"}
    rig = ProcessorRig(auth=json.dumps(auth), max_attempts="1")
    rig.api.script(token, answer(200, {"ok": False, "error": "token_expired"}), token)
    rig.send(1)
    rig.play()
    assert [call.url == URL for call in rig.api.calls] == [False, True, False, True]
    assert rig.letters == []


@pytest.mark.parametrize(
    "body",
    [
        {"ok": False, "error": "service_unavailable"},
        {"ok": False, "error": "internal_error"},
        {"success": False, "message": "We are busy, please retry later"},
        {"statusCode": 500, "body": "Oops"},
    ],
    ids=str,
)
def test_a_passing_fault_inside_a_2xx_is_retried(body):
    rig = played(answer(200, body), 1, max_attempts="3")
    assert len(rig.api.calls) == 3
    assert rig.causes[0]["transient"]


@pytest.mark.parametrize(
    ("response", "accept"),
    [(THROTTLES[0], []), (answer(200, {"ok": False}), []), (answer(423), [423])],
)
def test_own_logic_gets_back_every_2xx_and_what_it_accepts(response, accept):
    rig, got = ProcessorRig(), []
    rig.deliver = lambda job, api: got.append(api.request("POST", json=1, accept=accept))
    rig.api.answer = lambda call: response
    rig.send(1)
    rig.play(60)
    assert got == [response]
    assert not rig.queue.messages


NAMES = st.sampled_from(["errors", "error", "ok", "data", "results", "code", "status", "message"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=8,
)


@given(DOCUMENTS)
def test_any_document_is_judged_and_its_own_echo_is_a_success(document):
    response = answer(200, json.dumps(document))
    assert judge(response, START).counts_as in (200, 401, 422, 429, 503)
    assert judge(response, START, sent=response.body).is_success


def test_an_error_nested_near_the_parsers_limit_is_judged():
    for depth in range(900, 1010):
        nested = "[" * depth + "1" + "]" * depth
        assert not judge(answer(200, f'{{"errors": [{nested}]}}'), START).is_success
