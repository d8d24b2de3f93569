"""Each test covers one rule. tests/simulation/test_days.py simulates whole days."""

import pytest

from sluice.ports import Depth
from tests.support.fleet_rig import FleetRig


def play(rig, depths, every=60):
    for rig.depth in depths:
        rig.watch()
        rig.clock.sleep(every)
    return rig.titles


def test_a_dead_consumer_is_one_notice_with_figures_and_one_resolution():
    rig = FleetRig()
    assert play(rig, [Depth(100 + 10 * n, 0) for n in range(10)]) == []
    assert play(rig, [Depth(200 + 10 * n, 0) for n in range(100)]) == [
        "Nothing is consuming orders"
    ]
    assert "10 minutes with none in flight. The backlog was 100" in rig.topic.published[0][1]
    rig.metric = lambda *_: 100
    assert play(rig, [Depth(1100, 10)])[1:] == ["Resolved: Nothing is consuming orders"]


def test_a_failed_read_neither_ends_an_incident_nor_restarts_its_clock():
    rig = FleetRig()
    assert len(play(rig, [Depth(5, 0), *[None] * 5, *[Depth(5, 0)] * 5, None, None])) == 1


def test_two_samples_far_apart_prove_nothing():
    assert play(FleetRig(), [Depth(5, 0)] * 3, every=3600) == []


def test_a_queue_that_stays_unreadable_is_reported():
    titles = play(FleetRig(), [*[None] * 15, Depth(0, 0)])
    assert titles == ["Cannot watch orders", "Resolved: Cannot watch orders"]


@pytest.mark.parametrize(("deleted", "notices"), [(0, 1), (500, 0), (None, 0)])
def test_a_steady_backlog_is_stuck_only_if_the_metric_confirms_it(deleted, notices):
    rig = FleetRig()
    rig.metric = lambda *_: deleted
    assert len(play(rig, [Depth(1000, 10)] * 60)) == notices


def test_a_threshold_of_days_keeps_a_small_item():
    rig = FleetRig(dead_after="orders=2d", stuck_after="off", growing_after="off")
    assert play(rig, [Depth(5, 0)] * 575, every=300) == []
    assert len(play(rig, [Depth(5, 0)] * 2, every=300)) == 1
    assert max(len(item.text) for item in rig.store.items.values()) < 20_000


def test_a_slow_rate_does_not_hide_a_dead_consumer():
    rig = FleetRig()
    rig.call_interval = lambda queue: 86400
    assert play(rig, [Depth(5, 0)] * 11) == ["Nothing is consuming orders"]


def test_a_consumer_that_starts_and_crashes_has_not_come_back():
    depths = [Depth(500, n % 15 == 14) for n in range(120)]
    assert play(FleetRig(), depths) == ["Nothing is consuming orders"]


def test_a_consumer_that_dies_under_a_growing_backlog_is_reported_too():
    rig = FleetRig()
    died_at = rig.clock.now + 3600
    rig.metric = lambda _queue, _name, start, _end: 5 * (start < died_at)
    titles = play(rig, [Depth(100 * n + 1, 5 * (n < 60)) for n in range(120)])
    assert titles == ["The backlog of orders keeps growing", "Nothing is consuming orders"]


def test_failures_behind_a_long_back_off_are_found():
    rig = FleetRig()
    rig.metric = lambda _, name, start, end: ("Received" in name) * 100 * (end - start) / 3600
    assert play(rig, [Depth(0, 100)] * 120) == ["The backlog of orders is not shrinking"]
