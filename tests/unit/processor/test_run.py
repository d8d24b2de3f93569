"""What one job becomes: a call, a retry or a letter."""

import json

import pytest

from sluice import Response
from sluice.letters import LABEL
from sluice.ports import Attribute, CallFailed
from sluice.sqs_limits import MAX_BYTES
from tests.support.processor_rig import REFUSED, TIMED_OUT, URL, ProcessorRig, played


def test_json_is_posted_byte_for_byte_with_the_messages_id_as_its_key():
    body = '{ "price": 1.10, "name": "Zoë" }'
    [call] = played(body).api.calls
    assert call.method == "POST"
    assert call.url == URL
    assert call.body == body.encode()
    assert call.headers["Idempotency-Key"] == "jobs-0"
    assert call.headers["Content-Type"] == "application/json"


@pytest.mark.parametrize(
    "job", [{"Records": [1]}, {"Type": "Notification", "Message": "hi"}, [], 5]
)
def test_json_that_only_resembles_an_event_is_a_job(job):
    assert played(job).delivered == [job]


@pytest.mark.parametrize(
    "body", ["hello", '{"a": NaN}', "[" * 100_000], ids=["text", "NaN", "deep"]
)
def test_what_is_not_json_is_dead_lettered_and_blocks_nothing(body):
    rig = played(body, 1)
    assert rig.delivered == [1]
    assert rig.letters[0].body == body
    assert rig.causes[0]["code"] == "unreadable"


@pytest.mark.parametrize("key", ["", "id", "deep"])
def test_a_job_nested_near_the_parsers_limit_blocks_nothing(key):
    rig, depths = ProcessorRig(fifo=True, idempotency_key=key), range(940, 1000)
    rig.send(*(f'{{"id": {n}, "deep": {"[" * n}1{"]" * n}}}' for n in depths), group="a")
    rig.play(60)
    assert len(rig.api.calls) + len(rig.letters) == len(depths)


@pytest.mark.parametrize("answer", [401, 408, 409, 425, 500, 503, TIMED_OUT, REFUSED])
def test_a_transient_failure_is_retried_with_growing_delays_and_then_dead_lettered(answer):
    rig = played(1, answers=[answer] * 9, max_attempts="4", retry_delay="20s")
    times = [call.at for call in rig.api.calls]
    for doublings in range(3):
        assert 10 <= (times[doublings + 1] - times[doublings]) / 2**doublings <= 22
    [cause] = rig.causes
    assert cause["transient"]
    assert cause["attempts"] == 4
    assert len(times) == 4


@pytest.mark.parametrize("status", [301, 400, 403, 404, 422])
def test_any_other_status_is_dead_lettered_at_once(status):
    rig = played(1, answers=[Response(status, body=b"no\n\x1b[31m" + b"x" * 5000)])
    [cause] = rig.causes
    assert cause["status"] == status
    assert not cause["transient"]
    assert cause["attempts"] == 1
    assert cause["detail"].isprintable()
    assert len(cause["detail"]) <= 400


def test_retry_statuses_replaces_the_defaults():
    rig = played(1, 2, answers=[400, 500], retry_statuses="400", outage_statuses="none")
    assert rig.delivered == [1]
    assert [cause["status"] for cause in rig.causes] == [500]


def test_a_letter_keeps_the_largest_body_and_ten_attributes():
    rig, body = ProcessorRig(), json.dumps("x" * (MAX_BYTES - 200))
    rig.api.script(400)
    rig.send(body, attributes={name: Attribute("Binary", b"\xff") for name in "abcdefghij"})
    rig.play()
    [stored] = map(json.loads, rig.archive.objects.values())
    assert stored["body"] == body
    assert len(stored["attributes"]) == 10
    assert stored["cause"]["status"] == 400


def test_a_letter_that_is_moved_back_keeps_its_key_and_gets_new_attempts():
    rig = played(1, answers=[500] * 4, max_attempts="2")
    rig.queue.send_many(rig.letters)
    rig.play()
    assert [call.headers["Idempotency-Key"] for call in rig.api.calls] == ["jobs-0"] * 4
    assert json.loads(rig.letters[1].attributes[LABEL].value)["message_id"] == "jobs-0"


def test_equal_bodies_are_separate_jobs_unless_a_key_says_otherwise():
    jobs = {"id": 7}, {"id": 7}, {"id": "é\r\n"}, {"other": 1}
    assert len(played(*jobs).delivered) == 4
    rig = played(*jobs, idempotency_key="id")
    first, second = (call.headers["Idempotency-Key"] for call in rig.api.calls)
    assert first == "7"
    assert second.isalnum()
    assert [cause["code"] for cause in rig.causes] == ["no-key"]


def test_a_concurrent_duplicate_waits_and_takes_over_if_the_first_fails():
    rig = ProcessorRig(concurrency=2, idempotency_key="id")
    rig.api.takes = 5
    rig.api.script(400)
    rig.send({"id": 1})
    rig.clock.at(rig.clock.now + 1, lambda: rig.send({"id": 1}))
    rig.clock.spawn(rig.clock.now + 2, rig.invoke)
    rig.play()
    assert [(call.status, call.others_in_flight) for call in rig.api.calls] == [(400, 0), (200, 0)]


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("status", [200, 400, 429, 500])
def test_a_kill_at_any_call_loses_nothing_and_repeats_only_the_same_request(status, after):
    for number in range(1, 20):
        rig = ProcessorRig()
        rig.kill_once_at(number, after=after)
        rig.api.script(status)
        rig.send({"n": 1})
        rig.play()
        assert rig.delivered or rig.letters
        assert not rig.queue.messages
        assert len({(call.body, call.headers["Idempotency-Key"]) for call in rig.api.calls}) == 1
    assert not rig.kills


def test_a_job_stays_queued_while_its_letter_cannot_be_sent():
    def refuse(name, call):
        if name == "send":
            raise CallFailed("no")
        return call()

    rig = ProcessorRig()
    rig.around = lambda: refuse
    rig.send("not JSON")
    rig.play(60)
    assert len(rig.queue.messages) == 1
    assert rig.metrics[0] == ("Faults", 1)


def test_fifo_stops_a_group_at_its_first_failure_and_no_other():
    rig = ProcessorRig(fifo=True)
    rig.api.script(200, 503)
    rig.send("1", "2", "3", group="a")
    rig.send("4", group="b")
    rig.invoke()
    assert [call.data for call in rig.api.calls] == [1, 2, 4]
    rig.play()
    assert rig.delivered == [1, 4, 2, 3]


def test_fifo_moves_on_from_a_job_that_always_fails_and_charges_no_other():
    rig = ProcessorRig(fifo=True, max_attempts="3", outage_statuses="502-504")
    rig.api.answer = lambda call: 500 if call.data == 1 else 200
    rig.send("1", "2", group="a")
    rig.play()
    assert [call.data for call in rig.api.calls] == [1, 1, 1, 2]
    assert json.loads(rig.letters[0].attributes[LABEL].value)["group"] == "a"


def test_a_key_may_be_a_column_with_any_name():
    rig = played({"Order ID": "7"}, idempotency_key='"Order ID"')
    assert rig.api.calls[0].headers["Idempotency-Key"] == "7"
