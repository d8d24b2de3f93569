import base64
import json
import re
from itertools import count
from urllib.parse import parse_qs

import pytest

from sluice import Response
from tests.support.processor_rig import URL, ProcessorRig

TOKEN_URL = "https://login.example/token"
OAUTH = {"token_url": TOKEN_URL, "client_id": "app", "client_secret": "s3cr&t", "scope": "a b"}
BASIC = base64.b64encode(b"ann:pa:ss word").decode()


@pytest.mark.parametrize(
    ("settings", "header", "value"),
    [
        ({"auth": "Bearer abc.def\n"}, "Authorization", "Bearer abc.def"),
        ({"auth": "basic ann:pa:ss word"}, "Authorization", f"Basic {BASIC}"),
        ({"auth": f"Basic {BASIC}"}, "Authorization", f"Basic {BASIC}"),
        ({"headers": "Accept: a, b\r\n\r\nX-Key:  k:1 "}, "X-Key", "k:1"),
        ({"headers": '{"content-type": "text/x"}'}, "content-type", "text/x"),
    ],
)
def test_fixed_credentials(settings, header, value):
    rig = ProcessorRig(**settings)
    rig.send(1)
    rig.play()
    headers = rig.api.calls[0].headers
    assert headers[header] == value
    assert len({name.lower() for name in headers}) == len(headers)


def test_a_token_is_kept_and_renewed_after_a_401_or_before_it_expires():
    def answer(call):
        if call.url == TOKEN_URL:
            fields = {"access_token": f"token-{next(numbers)}", "expires_in": "600"}
            return Response(200, body=json.dumps(fields).encode())
        return 401 if (call.data, call.headers["Authorization"]) == (3, "Bearer token-1") else 200

    rig, numbers = ProcessorRig(auth=json.dumps(OAUTH), max_attempts="1", rate="1/s"), count(1)
    rig.api.answer = answer
    rig.send(1, 2, 3)
    rig.play()
    rig.clock.sleep(590)
    rig.send(4)
    rig.play()
    used = [call.headers["Authorization"][-1] for call in rig.api.calls if call.url == URL]
    assert used == ["1", "1", "1", "2", "3"]
    assert rig.letters == []
    asked = rig.api.calls[0]
    assert parse_qs(asked.body.decode()) == {"grant_type": ["client_credentials"], "scope": ["a b"]}
    assert base64.b64decode(asked.headers["Authorization"][6:]) == b"app:s3cr%26t"


def test_a_refused_client_stops_deliveries_and_costs_no_job():
    rig = ProcessorRig(auth=json.dumps(OAUTH | {"send_as": "form"}), max_attempts="2")
    rig.api.answer = lambda call: Response(400, body=b'{"error": "invalid_client"}')
    rig.send(*range(20))
    rig.play(3600)
    [(_, text, _)] = rig.topic.published
    assert "invalid_client" in text
    assert rig.letters == []
    assert parse_qs(rig.api.calls[0].body.decode())["client_secret"] == ["s3cr&t"]


@pytest.mark.parametrize("in_own_logic", [False, True])
def test_secrets_that_are_echoed_reach_no_letter_notice_or_log(in_own_logic, caplog):
    def leak(job, api):
        api.request("GET", accept=[403])
        raise ValueError(rig.api.calls[-1])

    url = "https://api.example/hooks/hunter2-hunter2-path?key=hunter2%2Fquery"
    rig = ProcessorRig(
        url=url, auth="bearer hunter2/token", headers="X-Key: Key hunter2-header", max_attempts="1"
    )
    rig.deliver = leak if in_own_logic else rig.deliver
    rig.api.answer = lambda call: Response(403, body=f"{call.url} {call.headers}".encode())
    rig.send(*range(20))
    rig.play(600)
    seen = str(
        [rig.causes, rig.topic.published, rig.store.items, [vars(r) for r in caplog.records]]
    )
    assert len(rig.subjects) == 1
    assert "[secret]" in seen
    assert "hunter2" not in seen


def shown(rig, caplog):
    return str([rig.topic.published, [vars(record) for record in caplog.records]])


@pytest.mark.parametrize(
    "echo",
    [
        r"plum\u002Bpear/fig\u003d\u003d",
        "plum%2bpear%2ffig%3d%3d",
        "plum&#43;pear&#x2F;fig&equals;&equals;",
        "plum pear/fig==",
        "plum+pear/fig",
        "plum-pear_fig",
    ],
)
@pytest.mark.parametrize(
    "settings", [{"auth": "bearer plum+pear/fig=="}, {"url": f"{URL}?k=plum+pear/fig=="}]
)
def test_an_echoed_secret_is_recognised_however_it_is_escaped(settings, echo, caplog):
    rig = ProcessorRig(**settings)
    rig.api.answer = lambda call: Response(
        403 if call.data else 400, body=f"Refused {echo} here".encode()
    )
    rig.send(*range(10))
    rig.play(600)
    assert rig.causes[0]["detail"] == "HTTP 400: Refused [secret] here"
    assert "Refused [secret] here" in str(rig.topic.published)
    assert "plum" not in shown(rig, caplog) + str(rig.store.items)


KEY = "7c9e6679-7425-40de-944b-e07fc1f90ae7"  # It looks like any job's id.


@pytest.mark.parametrize(
    "settings",
    [
        {"auth": f"basic {KEY}:X"},
        {"headers": f'Authorization: Token token="{KEY}"'},
        {"headers": f"Authorization: token app:{KEY}"},
        {"headers": f"Cookie: lang=en; sid={KEY}"},
        {"url": f"{URL}/bot12345:{KEY}/send"},
        {"auth": json.dumps(OAUTH | {"client_secret": KEY})},
    ],
)
def test_a_key_that_is_only_part_of_a_setting_is_removed(settings, caplog):
    rig = ProcessorRig(**settings)
    body = json.dumps({"error": f"We have no customer who goes by the value {KEY}"})
    rig.api.answer = lambda call: Response(403, body=body.encode())
    rig.send(*range(10))
    rig.play(600)
    assert "value [secret]" in str(rig.topic.published)
    assert KEY[:8] not in shown(rig, caplog) + str([rig.store.items, rig.causes])


@pytest.mark.parametrize("private", ["ann.smith@example.com", "4111 1111 1111 1111"])
@pytest.mark.parametrize("padding", [372, 375, 378])
def test_the_end_of_a_long_cause_shows_no_half_of_a_private_value(private, padding, caplog):
    rig = ProcessorRig()
    body = ("no " * 200)[:padding] + f" {private} is declined"
    rig.api.answer = lambda call: Response(401, body=body.encode())
    rig.send(*range(10))
    rig.play(600)
    assert "HTTP 401: no no" in str(rig.topic.published)
    assert private[:9] not in shown(rig, caplog)


def test_the_line_after_an_echoed_header_reaches_the_notice():
    rig = ProcessorRig()
    body = b"Authorization: Bearer hunter2\nThe account is suspended"
    rig.api.answer = lambda call: Response(403, body=body)
    rig.send(*range(10))
    rig.play(600)
    assert "Authorization: *** The account is suspended" in str(rig.topic.published)


def test_plain_words_in_the_settings_do_not_blot_out_a_cause():
    rig = ProcessorRig(url=f"{URL}?format=json&key=plum", headers="X-Env: test\nVersion: 2026-01")
    rig.api.script(Response(400, body=b"The latest json, 2026-01, lacks plum"))
    rig.send(1)
    rig.play()
    assert rig.causes[0]["detail"] == "HTTP 400: The latest json, 2026-01, lacks [secret]"


@pytest.mark.parametrize("in_own_logic", [False, True])
def test_personal_data_in_a_job_or_an_answer_reaches_no_notice_or_log(in_own_logic, caplog):
    def raise_it(job, api):
        raise ValueError(text)

    text = '{"error": "ann@example.com paid with 4111 1111 1111 1111", "password": "hunter2"}'
    rig = ProcessorRig(idempotency_key="email")
    rig.deliver = raise_it if in_own_logic else rig.deliver
    rig.api.answer = lambda call: Response(401, body=text.encode())
    rig.send(*({"email": f"ann{number}@example.com"} for number in range(10)))
    rig.play(600)
    assert "*** paid with ***" in str(rig.topic.published)
    assert not re.search("example.com|4111 1111|hunter2", shown(rig, caplog))
