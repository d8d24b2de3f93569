"""EventBridge drops a bucket's events for about five minutes after it is switched on."""

from contextlib import suppress
from itertools import count

import pytest

from sluice.ports import CallFailed
from sluice.settings import BadSetting
from tests.support.rig import Killed, Rig, killing_at
from tests.support.samples import distribution_config, origin


def first_attach(**settings):
    rig = Rig(**settings)
    rig.created_at = rig.clock.now - 120
    return rig


def repair():
    rig = Rig()
    rig.bucket.has_events = False
    rig.wake()
    rig.clock.sleep(300)
    rig.bucket.has_events = True
    return rig


def another_bucket():
    rig = Rig()
    rig.wake()
    rig.bucket.name = "next"
    rig.cdn.configs["E1"] = distribution_config(origin("next.s3.amazonaws.com"))
    return rig


def kept_bucket():
    rig = Rig()
    rig.own_function = "arn:function"
    rig.wake()
    rig.own_function = ""
    return rig


def sweep(rig, times=8):
    for _ in range(times):
        rig.clock.sleep(300)
        rig.wake()


@pytest.mark.parametrize("switched_on", [first_attach, repair, another_bucket, kept_bucket])
def test_it_plans_as_usual_and_covers_the_gap_once_after_ten_minutes(switched_on):
    rig = switched_on()
    began = rig.clock.now
    rig.wake()
    rig.clock.sleep(200)
    rig.write("lost", "new")
    rig.upload("seen")
    [warning] = rig.flush().warnings
    assert "EventBridge" in warning
    assert "7 minutes" in warning
    sweep(rig)
    assert rig.sent == [["/seen"], ["/*"]]
    assert rig.stale_urls() == []
    assert 600 <= rig.cdn.created[1].at - began < 930
    assert rig.flush().warnings == []


def test_a_flush_after_ten_minutes_covers_the_gap_itself():
    rig = first_attach()
    rig.wake()
    rig.clock.sleep(600)
    report = rig.flush()
    sweep(rig)
    assert report.warnings == []
    assert rig.sent == [["/*"]]


def test_a_bucket_that_the_stack_created_has_no_gap():
    rig = first_attach()
    rig.own_function = "arn:function"
    assert rig.flush().warnings == []
    sweep(rig)
    assert rig.sent == []


def test_updating_a_stack_that_has_long_been_running_sends_nothing():
    rig = Rig()
    assert rig.flush().warnings == []
    sweep(rig)
    assert rig.sent == []


def test_the_ten_minutes_start_again_if_events_go_off_in_between():
    rig = first_attach()
    rig.wake()
    rig.bucket.has_events = False
    sweep(rig, 3)
    rig.bucket.has_events = True
    sweep(rig, 2)
    assert rig.sent == []
    sweep(rig)
    assert rig.sent == [["/*"]]


def test_an_upload_in_the_gap_is_not_skipped_for_matching_what_was_seen_before():
    rig = Rig(skip_identical="true")
    rig.upload("a", content="A")
    rig.wake()
    rig.bucket.has_events = False
    rig.write("a", "B")
    sweep(rig, 1)
    rig.bucket.has_events = True
    rig.upload("a", content="A")
    rig.wake()
    assert rig.sent == [["/a"], ["/a"]]


def test_a_first_attach_is_noticed_behind_a_bad_setting():
    rig = first_attach(quiet="soon")
    with pytest.raises(BadSetting):
        rig.wake()
    rig.clock.sleep(86400)
    rig.parameters.texts.clear()
    sweep(rig)
    assert rig.sent == [["/*"]]


@pytest.mark.parametrize(
    ("switched_on", "denied"), [(first_attach, "sends_to_eventbridge"), (repair, "publish")]
)
def test_the_gap_is_covered_even_if_a_call_keeps_failing(switched_on, denied):
    def around(name, call):
        if name == denied:
            raise CallFailed("Denied")
        return call()

    rig = switched_on()
    for _ in range(4):
        rig.wake(around)
        rig.clock.sleep(300)
    assert rig.sent == [["/*"]]


def test_wake_ups_that_overlap_cover_the_gap_once():
    def slowly(name, call):
        rig.clock.sleep(0.01)
        return call()

    rig = first_attach()
    rig.wake()
    for offset in (600, 600, 600.05, 602):
        rig.clock.spawn(rig.clock.now + offset, lambda: rig.wake(slowly))
    rig.clock.sleep(700)
    assert rig.sent == [["/*"]]


@pytest.mark.parametrize("switched_on", [first_attach, repair])
@pytest.mark.parametrize("killed_sweep", [0, 2])
def test_a_kill_at_any_call_leaves_the_gap_to_a_later_run(switched_on, killed_sweep):
    for number in count(1):
        rig = switched_on()
        sweep(rig, killed_sweep)
        rig.clock.sleep(300)
        with suppress(Killed):
            rig.wake(killing_at(number, after=True))
            break
        rig.clock.sleep(1)
        if not killed_sweep:
            rig.write("lost", "new")
        sweep(rig)
        assert ["/*"] in rig.sent, f"killed at call {number}"
        assert rig.stale_urls() == [], f"killed at call {number}"
    assert number > 5


def test_a_bucket_that_stops_sending_events_is_reported_and_caught_up():
    rig = Rig()
    rig.wake()
    rig.bucket.has_events = False
    for _ in range(24):
        rig.clock.sleep(300)
        rig.wake()
    [(_, text, _)] = rig.topic.published
    assert "eventbridge = true" in text
    rig.bucket.has_events = True
    for _ in range(6):
        rig.wake()
        rig.clock.sleep(300)
    assert rig.sent == [["/*"]]
