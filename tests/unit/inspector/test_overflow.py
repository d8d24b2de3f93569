import pytest

from sluice.inspector import overflow
from tests.support.inspector_rig import InspectorRig, word
from tests.support.letter_samples import NAMES
from tests.support.samples import function_arn


def test_causes_beyond_the_limit_share_one_group(monkeypatch):
    monkeypatch.setattr(overflow, "MAX_GROUPS", 5)
    rig = InspectorRig()
    rig.fail(*map(word, range(20)))
    rig.round()
    assert rig.counts == [15, 1, 1, 1, 1, 1]


@pytest.fixture
def overflowed(monkeypatch):
    def overflowed(**settings):
        monkeypatch.setattr(overflow, "MAX_GROUPS", 3)
        monkeypatch.setattr(overflow, "MAX_OVERFLOW_GROUPS", 3)
        rig = InspectorRig(retry_delay="0s", **settings)
        rig.fail(*NAMES[:10])
        rig.round()
        assert rig.counts == [7, 1, 1, 1]
        return rig

    return overflowed


def test_timeouts_are_retried_three_times_though_the_groups_have_overflowed(overflowed):
    rig = overflowed()
    for name in NAMES[:10]:
        rig.fail("A", function=name)
    for _ in range(4):
        for number, name in enumerate(NAMES[:20]):
            rig.fail(f"{name} timed out", payload=str(number))
        rig.round()
    assert sorted(rig.invoked) == sorted([(function_arn("resize"), str(n)) for n in range(20)] * 3)
    [shared] = [group for group in rig.groups if group.signature.is_transient]
    assert shared.by_retries == {3: 20}


def test_each_letters_own_rule_holds_though_the_groups_have_overflowed(overflowed):
    rig = overflowed(rules="keep cause=payment; retry cause='lock wait'; retry cause=timed; keep")
    for error in ("Payment timed out", "Lock wait", "Search timed out", "Throttled", "Invalid"):
        rig.fail(error, payload=f'"{error}"')
    rig.round()
    assert sorted(payload for _, payload in rig.invoked) == ['"Lock wait"', '"Search timed out"']
    assert "Payment timed out (and other causes" in rig.notices[1]


def test_another_source_is_reported_though_the_groups_have_overflowed(overflowed):
    rig = overflowed()
    rig.fail("Disk full", function="pay")
    rig.round()
    assert rig.notices[1].startswith("1 dead letter from pay")
