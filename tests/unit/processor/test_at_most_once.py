import pytest

from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import REFUSED, TIMED_OUT, ProcessorRig, played, posting
from tests.support.rig import Killed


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


def test_without_retry_on_timeout_a_call_cut_short_by_a_kill_is_not_repeated_unasked():
    def die_once(job, api):
        api.request("POST", body=job.body)
        if len(rig.api.calls) == 1:
            raise Killed

    rig = ProcessorRig(retry_on_timeout="false")
    rig.deliver = die_once
    rig.send(1)
    rig.play()
    assert len(rig.api.calls) == 1
    assert rig.causes[0]["code"] == "interrupted"
    rig.queue.send_many(rig.letters)
    rig.play()
    assert len(rig.api.calls) == 2


def test_without_retry_on_timeout_a_write_that_succeeded_is_never_repeated():
    rig = ProcessorRig(rate="1/min", retry_on_timeout="false")
    rig.deliver = posting(2)
    rig.send(*range(10))
    rig.play()
    assert len({call.body for call in rig.api.calls}) == len(rig.api.calls)
    assert {cause["code"] for cause in rig.causes} == {"interrupted"}
