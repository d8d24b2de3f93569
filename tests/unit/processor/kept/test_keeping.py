import json
from itertools import count

import pytest

from sluice import Response
from sluice.jobs.job import MAX_ANSWER_BYTES, MAX_KEPT_BYTES
from sluice.processor.api import rules
from sluice.processor.kept.state import Answers
from tests.support.processor_rig import URL, ProcessorRig, answer
from tests.support.rig import failing

KEY = "sk_9fQ2/xL7+vB4nT8mZ1cR6w"


def rig_with(*answers, **settings):
    rig = ProcessorRig(**{"keep_answers": "true", "idempotency_key": "id"} | settings)
    rig.api.script(*answers)
    return rig


def sent(rig, *ids):
    rig.send(*({"id": each} for each in ids or ["a"]))
    rig.play(7200)
    return rig


def kept(rig, key="a"):
    return Answers(rig.archive).load(f"answers/jobs/{key}")


def codes(rig):
    return [cause["code"] for cause in rig.causes]


def test_nothing_is_stored_by_default():
    assert sent(rig_with(keep_answers="false")).archive.objects == {}


def test_an_object_is_a_line_of_json_and_then_the_exact_body():
    body = bytes(range(256))
    headers = {"content-type": "image/png", "x-request-id": "7", "location": "/r/7"}
    private = {"set-cookie": "s=1", "x-session-id": "2", "authorization": "x", "server": "y"}
    rig = sent(rig_with(Response(201, headers | private, body)), "a/b@c")
    [(name, content)] = rig.archive.objects.items()
    line, _, rest = content.partition(b"\n")
    assert (name, rest) == ("answers/jobs/a%2Fb%40c", body)
    assert json.loads(line) | {"at": 0} == {
        "format": 1,
        "at": 0,
        "status": 201,
        "headers": headers,
        "records": [{"key": "a/b@c", "row": 0, "position": 0, "item_key": None}],
        "batch_size": 0,
        "has_masks": False,
        "body_in": "",
    }


def test_each_job_of_a_batch_points_to_the_one_body():
    rig = sent(rig_with(answer(200, [1, 2, 3]), batch_size="3"), "a", "b", "c")
    assert sum(isinstance(each, bytes) for each in rig.archive.objects.values()) == 1
    for position, key in enumerate("abc"):
        stored, body = kept(rig, key)
        assert ([each.position for each in stored.records], body) == ([position], b"[1, 2, 3]")


@pytest.mark.parametrize(
    "settings",
    [
        {"auth": f"bearer {KEY}"},
        {"auth": f"basic ann:{KEY}"},
        {"headers": f"X-Api-Key: {KEY}"},
        {"headers": f"X-Thing: {KEY}"},
        {"url": f"{URL}?key=sk_9fQ2%2FxL7%2BvB4nT8mZ1cR6w"},
        {"body": json.dumps({"api_key": KEY})},
    ],
    ids=str,
)
def test_an_echoed_credential_is_replaced(settings):
    echoes = [KEY, KEY.replace("/", "\\/"), KEY.replace("+", "\\u002B")]
    echoes.append(KEY.replace("/", "%2F").replace("+", "%2B"))
    rig = sent(rig_with(answer(200, " ".join(echoes), location=f"/r?k={KEY}"), **settings))
    stored, body = kept(rig)
    assert body.split() == [b"[secret]"] * 4
    assert (stored.has_masks, stored.headers) == (True, {"location": "/r?k=[secret]"})


def test_settings_that_are_not_credentials_stay_in_the_answer():
    url = f"{URL}/reverse-geocode-addresses?country=Netherlands&model=text-embedding-3-small"
    text = "reverse-geocode-addresses Netherlands text-embedding-3-small eu-west-1 token=abcdefgh1"
    stored, body = kept(sent(rig_with(answer(200, text), url=url, headers="X-Region: eu-west-1")))
    assert (stored.has_masks, body) == (False, text.encode())


@pytest.mark.parametrize("batch_size", ["1", "2"])
def test_an_answer_is_whole_at_the_limit_and_a_letter_above_it(batch_size):
    largest = Response(200, {}, b"x" * MAX_KEPT_BYTES)
    rig = sent(rig_with(largest, Response(200, {}, largest.body + b"x"), batch_size=batch_size))
    assert kept(rig)[1] == largest.body
    sent(rig, *"bc"[: int(batch_size)])
    assert (len(rig.api.calls), kept(rig, "b")) == (2, None)
    assert codes(rig) == ["answer-too-large"] * int(batch_size)
    assert "larger than 32 MiB" in rig.causes[0]["detail"]


def test_rules_read_a_large_answer_unless_it_would_fill_the_memory():
    large = {"items": ["x" * 2 * MAX_ANSWER_BYTES] * 2}
    dense = json.dumps({"items": [[[]] * rules.MAX_JUDGED_VALUES, 1]})
    rig = rig_with(
        answer(200, large), answer(200, dense), batch_size="2", item_count="$count(body.items)"
    )
    sent(sent(rig, "a", "b"), "c", "d")
    assert json.loads(kept(rig, "b")[1]) == large
    assert codes(rig) == ["unmatched-answer"] * 2


@pytest.mark.parametrize("batch_size", ["1", "2"])
@pytest.mark.parametrize("fault", ["store", "broken off"])
@pytest.mark.parametrize("may_repeat", [True, False])
def test_a_job_whose_answer_is_not_stored_is_not_done(batch_size, fault, may_repeat):
    first = Response(200, {}, b"one", is_whole=fault == "store")
    rig = rig_with(
        first, answer(200, "two"), batch_size=batch_size, retry_on_timeout=str(may_repeat)
    )
    faults = iter([failing("put_bytes")] if fault == "store" else [])
    rig.around = lambda: next(faults, failing())
    sent(rig, *"ab"[: int(batch_size)])
    keys = [call.headers["Idempotency-Key"] for call in rig.api.calls]
    if may_repeat:
        assert (keys, kept(rig)[1], rig.letters) == (keys[:1] * 2, b"two", [])
    else:
        assert (len(keys), kept(rig)) == (1, None)
        assert codes(rig) == ["answer-not-kept"] * int(batch_size)
        assert not rig.causes[0]["transient"]


def test_a_bucket_that_stays_down_stops_the_calls_and_is_reported():
    rig = rig_with()
    rig.around = lambda: failing("put_bytes")
    rig.send(*({"id": number} for number in range(200)))
    rig.play(1800)
    assert len(rig.api.calls) < 40
    assert "could not store the answer" in rig.topic.published[0][1]
    rig.around = failing
    rig.play()
    assert (len(rig.archive.objects), rig.letters) == (200, [])


@pytest.mark.parametrize("batch_size", ["1", "2"])
@pytest.mark.parametrize("may_repeat", [True, False])
@pytest.mark.parametrize("after", [False, True])
def test_after_any_kill_a_job_has_an_answer_or_a_letter(batch_size, may_repeat, after):
    for number in count(1):
        rig = rig_with(batch_size=batch_size, retry_on_timeout=str(may_repeat))
        rig.api.answer = lambda call: Response(200, {}, call.body)
        rig.kill_once_at(number, after=after)
        rig.send({"id": "a"}, {"id": "b"})
        rig.play()
        failed = {json.loads(letter.body)["id"] for letter in rig.letters}
        for key in {"a", "b"} - failed:
            assert f'"{key}"'.encode() in kept(rig, key)[1]
        assert not (may_repeat and failed)
        assert may_repeat or len(rig.api.calls) <= 2 // int(batch_size)
        if not rig.kills:
            break
    assert number > 8


def submit_and_poll(job, api):
    api.request("POST", json=job.data)
    api.request("GET", "result")


def keep_the_first(job, api):
    api.keep(api.request("POST", json=job.data))
    api.request("POST", "log")


def with_an_sdk(job, api):
    api.wait_turn()
    api.keep({"lat": 52.1})


@pytest.mark.parametrize(
    ("deliver", "status", "body"),
    [
        (submit_and_poll, 200, b"2"),
        (keep_the_first, 202, b"1"),
        (with_an_sdk, None, b'{"lat": 52.1}'),
    ],
)
def test_a_deliver_keeps_its_last_answer_or_what_it_chooses(deliver, status, body):
    rig = rig_with(answer(202, "1"), answer(200, "2"))
    rig.deliver = deliver
    stored, found = kept(sent(rig))
    assert (stored.status, found) == (status, body)


def test_a_deliver_is_given_a_large_answer_whole():
    rig = rig_with(answer(200, {"text": "x" * 10 * MAX_ANSWER_BYTES}))
    rig.deliver = lambda job, api: api.keep(len(api.request("POST").json()["text"]))
    assert int(kept(sent(rig))[1]) == 10 * MAX_ANSWER_BYTES
