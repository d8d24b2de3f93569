from contextlib import suppress

import pytest

from sluice.lease import Lease
from sluice.ports import CallFailed, Depth
from tests.support.fleet_rig import STEPS, FakeGroup, FleetRig

EMPTY = Depth(0, 0)


def sizes(rig, *depths):
    """Runs the scaler once for each depth, a minute apart, and returns the group's sizes."""
    found = []
    for depth in depths:
        rig.depth = Depth(depth, 0) if isinstance(depth, int) else depth
        with suppress(CallFailed):
            rig.scale()
        found.append(rig.group.desired)
        rig.clock.sleep(60)
    return found


def test_the_group_keeps_its_size_until_the_queue_has_stayed_empty():
    rig = FleetRig(steps=STEPS)
    assert sizes(rig, 9999, 25_000, 15_000, 5, *[0] * 7) == [1, *[8] * 8, 1, 1]
    assert rig.titles == []


@pytest.mark.parametrize("depth", [Depth(0, 1), Depth(0, 0, 1), None], ids=str)
def test_one_message_anywhere_or_a_failed_read_starts_the_wait_again(depth):
    rig = FleetRig(FakeGroup(4), steps=STEPS)
    assert sizes(rig, *[0] * 4, *[depth] * 30, *[0] * 6) == [*[4] * 39, 1]


def test_it_scales_from_zero_and_back():
    rig = FleetRig(FakeGroup(0), steps="0:0, 1:2", release_after="1m")
    assert sizes(rig, 0, 1, 0, 0) == [0, 2, 2, 0]


def test_the_groups_minimum_and_maximum_apply_and_are_reported_once():
    rig = FleetRig(FakeGroup(2, minimum=2, maximum=10), steps="0:1, 100:16", release_after="0")
    assert sizes(rig, 500, 500, 5, 0) == [10, 10, 10, 2]
    assert rig.titles == [
        "workers is held back by its maximum",
        "workers is held up by its minimum",
        "Resolved: workers is held back by its maximum",
    ]


def test_a_larger_size_set_by_hand_stays_while_work_remains_or_is_expected():
    rig = FleetRig(steps=STEPS)
    sizes(rig, *[0] * 10)
    rig.group.desired = 15
    assert sizes(rig, 0, 0, 25_000, 5) == [15] * 4


def test_an_underused_group_is_reported_and_a_long_drain_is_not():
    rig = FleetRig(steps=STEPS)
    sizes(rig, 25_000, *[15_000] * 100)
    assert rig.titles == []
    assert set(sizes(rig, *[1, 0, 0] * 30)) == {8}
    sizes(rig, *[0] * 6)
    assert [title[:20] for title in rig.titles] == ["A trickle is holding", "Resolved: A trickle "]


def test_repeated_and_overlapping_runs_do_no_harm():
    rig = FleetRig(FakeGroup(8), steps=STEPS)
    assert {rig.scale().workers for _ in range(20)} == {8}
    rig.clock.sleep(600)
    with Lease.take(rig.store, "scaler", rig.clock):
        assert rig.scale().workers is None
        assert rig.group.desired == 8


def test_without_steps_it_changes_nothing_and_says_why():
    rig = FleetRig(FakeGroup(8))
    assert "steps is not set" in rig.scale().status
    assert set(sizes(rig, *[0] * 10)) == {8}
    assert len(rig.titles) == 1


@pytest.mark.parametrize(
    ("steps", "depth", "notices"), [("0:0, 1:2", 1, 1), (STEPS, 5000, 0), (STEPS, 0, 0)]
)
def test_what_counts_as_underused(steps, depth, notices):
    rig = FleetRig(FakeGroup(2), steps=steps, release_after="2h")
    sizes(rig, *[depth] * 100)
    assert len(rig.titles) == notices


def test_two_empty_samples_far_apart_do_not_scale_in():
    rig = FleetRig(FakeGroup(8), steps=STEPS)
    sizes(rig, 0)
    rig.clock.sleep(2000)
    assert sizes(rig, *[0] * 6) == [*[8] * 5, 1]
