"""What one job becomes: a call, a retry or a letter."""

import json

import pytest

from sluice import GiveUp, Response, Retry
from sluice.letters import LABEL
from sluice.ports import Attribute, CallFailed
from sluice.processor.api.exchange import NoAnswer
from sluice.sqs_limits import MAX_BYTES
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import URL, ProcessorRig
from tests.support.rig import Killed

TIMED_OUT = NoAnswer("No answer.", timed_out=True, may_have_arrived=True)
REFUSED = NoAnswer("Refused.", timed_out=False, may_have_arrived=False)


def played(*jobs, answers=(), **settings):
    rig = ProcessorRig(**settings)
    rig.api.script(*answers)
    rig.send(*jobs)
    rig.play()
    assert not rig.queue.messages
    return rig


def test_json_is_posted_byte_for_byte_with_the_messages_id_as_its_key():
    body = '{ "price": 1.10, "name": "Zoë" }'
    [call] = played(body).api.calls
    assert (call.method, call.url, call.body) == ("POST", URL, body.encode())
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
def test_what_is_not_json_is_set_aside_and_blocks_nothing(body):
    rig = played(body, 1)
    assert (rig.delivered, rig.letters[0].body, rig.causes[0]["code"]) == ([1], body, "unreadable")


@pytest.mark.parametrize("key", ["", "id", "deep"])
def test_a_job_nested_near_the_parsers_limit_blocks_nothing(key):
    rig, depths = ProcessorRig(fifo=True, idempotency_key=key), range(940, 1000)
    rig.send(*(f'{{"id": {n}, "deep": {"[" * n}1{"]" * n}}}' for n in depths), group="a")
    rig.play(60)
    assert len(rig.api.calls) + len(rig.letters) == len(depths)


@pytest.mark.parametrize("answer", [401, 408, 409, 425, 500, 503, TIMED_OUT, REFUSED])
def test_a_transient_failure_is_retried_with_growing_delays_and_then_set_aside(answer):
    rig = played(1, answers=[answer] * 9, max_attempts="4", retry_delay="20s")
    times = [call.at for call in rig.api.calls]
    for doublings in range(3):
        assert 10 <= (times[doublings + 1] - times[doublings]) / 2**doublings <= 22
    [cause] = rig.causes
    assert (cause["transient"], cause["attempts"], len(times)) == (True, 4, 4)


@pytest.mark.parametrize("status", [301, 400, 403, 404, 422])
def test_any_other_status_is_set_aside_at_once(status):
    rig = played(1, answers=[Response(status, body=b"no\n\x1b[31m" + b"x" * 5000)])
    [cause] = rig.causes
    assert (cause["status"], cause["transient"], cause["attempts"]) == (status, False, 1)
    assert cause["detail"].isprintable()
    assert len(cause["detail"]) <= 400


def test_retry_statuses_replaces_the_defaults():
    rig = played(1, 2, answers=[400, 500], retry_statuses="400", outage_statuses="none")
    assert (rig.delivered, [cause["status"] for cause in rig.causes]) == ([1], [500])


def test_a_letter_keeps_the_largest_body_and_ten_attributes():
    rig, body = ProcessorRig(), json.dumps("x" * (MAX_BYTES - 200))
    rig.api.script(400)
    rig.send(body, attributes={name: Attribute("Binary", b"\xff") for name in "abcdefghij"})
    rig.play()
    [stored] = map(json.loads, rig.archive.objects.values())
    assert (stored["body"], len(stored["attributes"]), stored["cause"]["status"]) == (body, 10, 400)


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
    assert (first, second.isalnum()) == ("7", True)
    assert [cause["code"] for cause in rig.causes] == ["no-key"]


def test_a_twin_waits_and_takes_over_if_the_first_fails():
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


def test_without_retry_on_timeout_only_what_never_arrived_is_repeated():
    rig = played(1, 2, 3, answers=[TIMED_OUT, REFUSED, 503], retry_on_timeout="false")
    assert sorted(rig.delivered) == [2, 3]
    assert [(cause["code"], cause["transient"]) for cause in rig.causes] == [("timeout", False)]


@pytest.mark.parametrize("status", [502, 504, 524])
def test_without_retry_on_timeout_a_gateways_error_leaves_the_outcome_unknown(status):
    rig = played(1, answers=[status], retry_on_timeout="false")
    [cause] = rig.causes
    assert len(rig.api.calls) == 1
    assert "The API may have acted on it." in cause["detail"]
    inspector = InspectorRig(processor=rig, rules="retry source=*", retry_delay="0s")
    inspector.round()
    inspector.round()
    assert not rig.queue.messages
    assert played(1, answers=[status]).delivered == [1]


@pytest.mark.parametrize("jobs", [1, 8])
def test_own_logic_that_raises_after_a_paid_call_makes_at_most_max_attempts(jobs):
    def broken(job, api):
        api.request("POST", json=job.data)
        raise ValueError("A timeout is not a number")

    rig = ProcessorRig(max_attempts="3")
    rig.deliver, inspector = broken, InspectorRig(processor=rig)
    rig.send(*range(jobs))
    for _ in range(4):
        rig.play()
        inspector.round(after=3600)
    assert sorted(rig.delivered) == sorted([*range(jobs)] * 3)
    assert inspector.counts == [jobs]


def test_without_retry_on_timeout_a_call_cut_short_by_a_kill_is_not_repeated_unasked():
    def die_once(job, api):
        api.request("POST", body=job.body)
        if len(rig.api.calls) == 1:
            raise Killed

    rig = ProcessorRig(retry_on_timeout="false")
    rig.deliver = die_once
    rig.send(1)
    rig.play()
    assert (len(rig.api.calls), rig.causes[0]["code"]) == (1, "interrupted")
    rig.queue.send_many(rig.letters)
    rig.play()
    assert len(rig.api.calls) == 2


def test_a_job_stays_queued_while_its_letter_cannot_be_sent():
    def refuse(name, call):
        if name == "send":
            raise CallFailed("no")
        return call()

    rig = ProcessorRig()
    rig.around = lambda: refuse
    rig.send("not JSON")
    rig.play(60)
    assert (len(rig.queue.messages), rig.metrics[0]) == (1, ("Faults", 1))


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


def test_own_logic_gets_paced_calls_with_keys_of_their_own_and_no_stray_credentials():
    def upsert(job, api):
        assert api.request("GET", "orders/1", accept=[404]).status == 404
        api.request("POST", "orders", json=job.data)
        api.request("put", "https://other.example/x", body=b"")

    rig = ProcessorRig(rate="1/s", auth="bearer t0ken")
    rig.deliver = upsert
    rig.api.script(404)
    rig.send({"a": 1})
    rig.play()
    assert [
        (call.url, call.headers.get("Idempotency-Key"), call.headers.get("Authorization"))
        for call in rig.api.calls
    ] == [
        ("https://api.example/orders/1", None, "Bearer t0ken"),
        ("https://api.example/orders", "jobs-0", "Bearer t0ken"),
        ("https://other.example/x", "jobs-0-2", None),
    ]
    assert rig.api.calls[2].at - rig.api.calls[0].at == pytest.approx(2)


@pytest.mark.parametrize(
    ("error", "code", "attempts", "least_time"),
    [
        (GiveUp("why"), "gave-up", 1, 0),
        (Retry("why", after=500), "retry", 2, 500),
        (KeyError("why"), "error", 2, 5),
        (SystemExit("why"), "error", 2, 5),
    ],
)
def test_what_own_logic_raises(error, code, attempts, least_time):
    def fail(job, api):
        seen.append((job.attempt, rig.clock.now))
        raise error

    rig, seen = ProcessorRig(max_attempts="2"), []
    rig.deliver = fail
    rig.send(1)
    rig.play()
    [cause] = rig.causes
    assert (cause["code"], cause["attempts"], seen[-1][0]) == (code, attempts, attempts)
    assert "why" in cause["detail"]
    assert seen[-1][1] - seen[0][1] >= least_time


def posting(count):
    return lambda job, api: [api.request("POST", json=[job.data, step]) for step in range(count)]


def test_a_job_that_cannot_fit_in_an_invocation_is_not_started_for_ever():
    rig = ProcessorRig(rate="1/min")
    rig.deliver = posting(6)
    rig.send(1)
    rig.play(86400)
    assert [cause["code"] for cause in rig.causes] == ["too-long"]


def test_without_retry_on_timeout_a_write_that_succeeded_is_never_repeated():
    rig = ProcessorRig(rate="1/min", retry_on_timeout="false")
    rig.deliver = posting(2)
    rig.send(*range(10))
    rig.play()
    assert len({call.body for call in rig.api.calls}) == len(rig.api.calls)
    assert {cause["code"] for cause in rig.causes} == {"interrupted"}


async def asynchronous(job, api):
    pass


def misused(job, api):
    raise Retry("Later", after="soon")


@pytest.mark.parametrize("function", [asynchronous, misused])
def test_own_logic_that_is_written_wrongly_loses_no_job(function):
    rig = ProcessorRig(max_attempts="1")
    rig.deliver = function
    rig.send(1)
    rig.play()
    assert [cause["code"] for cause in rig.causes] == ["error"]


def test_a_key_may_be_a_column_with_any_name():
    rig = played({"Order ID": "7"}, idempotency_key='"Order ID"')
    assert rig.api.calls[0].headers["Idempotency-Key"] == "7"
