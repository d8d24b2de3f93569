import pytest

from sluice.ports import CallFailed
from tests.support.inspector_rig import DAY, InspectorRig, refusing


def test_a_sampled_queue_keeps_its_letters_and_is_sampled_only_when_it_grows():
    rig = InspectorRig(sampled=True)
    rig.fail("Task timed out", "Task timed out")
    for _ in range(3):
        rig.round()
    assert [each.receives for each in rig.dlq.history] == [1, 1]
    rig.fail("Other")
    rig.round()
    first, second = rig.notices
    assert "2 in a sample of 2" in first
    assert "Other" in second
    assert "timed out" not in second
    assert rig.dlq.depth().visible == 3
    assert rig.archive.objects == {}
    assert rig.invoked == []


def test_a_sample_is_reported_again_if_the_publish_fails():
    rig = InspectorRig(sampled=True)
    rig.fail("A")
    with pytest.raises(CallFailed):
        rig.round(refusing("publish"))
    rig.round()
    assert len(rig.notices) == 1


def test_the_admins_are_warned_before_sampled_letters_expire():
    rig = InspectorRig(sampled=True, remind_after="30d")
    rig.fail("A")
    rig.round()
    rig.round(after=12 * DAY - 120)
    assert len(rig.notices) == 1
    rig.round(after=120)
    rig.round()
    [_, warning] = rig.notices
    assert "about to expire" in warning
