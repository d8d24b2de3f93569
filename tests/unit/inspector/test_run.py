from contextlib import suppress

import pytest
from attrs import evolve

from sluice.settings import BadSetting
from tests.support.inspector_rig import InspectorRig
from tests.support.rig import Killed, killing_at
from tests.support.samples import queue_arn


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_at_any_call_loses_no_letter_counts_none_twice_and_loses_no_notice(after):
    for number in range(1, 40):
        rig, killed = InspectorRig(), True
        rig.fail(*["First", "Second"] * 8)
        with suppress(Killed):
            rig.round(killing_at(number, after=after))
            killed = False
        rig.round(after=600)
        assert rig.counts == [8, 8]
        assert len(rig.archive.objects) == 16
        assert rig.dlq.messages == {}
        assert 1 <= len(rig.notices) <= 2
    assert not killed


def test_a_flood_carries_on_in_the_next_round_and_starves_no_other_queue():
    def slowly(name, call):
        rig.clock.sleep(20 * (name == "put_many"))
        return call()

    rig = InspectorRig()
    rig.scope = evolve(rig.scope, collected=(rig.dlq_arn, rig.source_arn))
    rig.fail(*"A" * 120)
    rig.source.put("other")
    rig.round(slowly)
    assert rig.counts == [70, 1]
    rig.round(slowly)
    assert rig.counts == [120, 1]
    assert len(rig.notices) == 1


def test_a_queue_that_cannot_be_read_is_reported_once_and_stops_no_other():
    rig, missing = InspectorRig(), queue_arn("missing")
    rig.scope = evolve(rig.scope, collected=(missing, rig.dlq_arn))
    rig.fail("A")
    rig.round()
    rig.round()
    rig.queues[missing] = rig.source
    rig.round()
    titles = [text.splitlines()[0] for text in rig.notices]
    assert titles == [
        "1 dead letter from resize",
        "Cannot inspect missing",
        "Resolved: Cannot inspect missing",
    ]


def test_a_bad_rule_stops_the_round_and_is_reported():
    rig = InspectorRig(rules="retry when=deadlock")
    rig.fail("A")
    with pytest.raises(BadSetting):
        rig.round()
    assert len(rig.dlq.messages) == 1
    assert "inspector/rules" in rig.notices[0]
