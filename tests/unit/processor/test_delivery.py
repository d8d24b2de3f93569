"""A user's own `deliver`."""

import pytest

from sluice import GiveUp, Retry
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig, posting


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
    assert cause["code"] == code
    assert cause["attempts"] == attempts
    assert seen[-1][0] == attempts
    assert "why" in cause["detail"]
    assert seen[-1][1] - seen[0][1] >= least_time


def test_a_job_that_cannot_fit_in_an_invocation_is_not_started_for_ever():
    rig = ProcessorRig(rate="1/min")
    rig.deliver = posting(6)
    rig.send(1)
    rig.play(86400)
    assert [cause["code"] for cause in rig.causes] == ["too-long"]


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
