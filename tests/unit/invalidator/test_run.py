"""One wake-up at a time, on fakes. tests/simulation adds timing and chance."""

import pytest

from sluice.ports import CallFailed, Depth
from sluice.settings import BadSetting
from tests.support.fakes import FakeCdn
from tests.support.rig import Rig, failing
from tests.support.samples import distribution_config, origin, s3_event


def test_with_nothing_to_do_it_returns_at_once():
    rig = Rig()
    began = rig.clock.now
    assert rig.wake(failing("receive")).status == "idle"
    assert rig.clock.now == began


def test_it_waits_for_quiet_then_sends_measures_and_deletes():
    rig = Rig()
    began = rig.clock.now
    rig.upload("a")
    rig.clock.at(began + 25, lambda: rig.upload("b"))
    rig.wake()
    [request] = rig.cdn.created
    assert request.paths == ["/a", "/b"]
    assert 55 <= request.at - began < 60
    assert rig.queue.messages == {}
    assert {("Changes", 2), ("Paths", 2), ("Delay", request.at - began)} <= set(rig.metrics)


def test_a_second_wake_up_leaves_the_burst_to_the_first():
    rig, reports = Rig(), []
    rig.upload("a")
    rig.clock.spawn(rig.clock.now, rig.wake)
    rig.clock.spawn(rig.clock.now + 0.2, lambda: (rig.upload("b"), reports.append(rig.wake())))
    rig.clock.sleep(100)
    assert reports[0].status == "busy"
    assert rig.sent == [["/a", "/b"]]


@pytest.mark.parametrize("code", ["TooManyInvalidationsInProgress", "Throttling", "AccessDenied"])
def test_nothing_is_deleted_until_a_request_succeeds(code):
    rig = Rig()
    rig.upload("a", "b")
    rig.cdn.refusal = lambda *_: code
    assert code in rig.wake().errors["E1"]
    assert rig.queue.depth() == Depth(2, 0)
    rig.cdn.refusal = lambda *_: None
    rig.wake()
    assert rig.sent == [["/a", "/b"]]
    assert rig.queue.messages == {}


def test_one_failing_distribution_neither_blocks_nor_repeats_the_others():
    rig = Rig(["E1", "E2"])
    rig.cdn.refusal = lambda id_, _: id_ == "E1" and "Throttling"
    for key in "ab":
        rig.upload(key)
        assert list(rig.wake().errors) == ["E1"]
    assert rig.queue.messages == {}
    rig.clock.sleep(7200)
    rig.cdn.refusal = lambda *_: None
    rig.wake()
    assert [(each.distribution, each.paths) for each in rig.cdn.created] == [
        ("E2", ["/a"]),
        ("E2", ["/b"]),
        ("E1", ["/a", "/b"]),
    ]
    assert max(value for name, value in rig.metrics if name == "Overdue") > 6000
    assert rig.wake().status == "idle"


def test_a_distribution_of_another_bucket_is_reported_once():
    rig = Rig(["E1", "E2"])
    rig.cdn.configs["E1"] = distribution_config(origin("other.s3.amazonaws.com"))
    rig.upload("a")
    for _ in range(2):
        assert "does not serve the bucket" in rig.wake().errors["E1"]
    assert rig.sent == [["/a"]]
    assert rig.subjects == ["[test] E1 does not serve the site's bucket"]


@pytest.mark.parametrize("path", ["", "/{{tenant}}"])
def test_a_multi_tenant_distribution_is_an_error_and_keeps_its_changes(path):
    rig = Rig(["E1", "E2"])
    rig.cdn.configs["E1"] = distribution_config(origin(path=path), ConnectionMode="tenant-only")
    rig.upload("acme/a")
    for _ in range(2):
        assert "tenant-only" in rig.wake().errors["E1"]
    assert rig.subjects == ["[test] E1 is a multi-tenant distribution"]
    rig.cdn.configs["E1"] = distribution_config(ConnectionMode="direct")
    rig.wake()
    assert [each.distribution for each in rig.cdn.created] == ["E2", "E1"]
    assert rig.stale_urls() == []


def test_an_interrupt_is_not_hidden_by_a_clean_up_that_fails():
    is_interrupted = False

    def around(name, call):
        nonlocal is_interrupted
        if is_interrupted:
            raise CallFailed("The network is down")
        if is_interrupted := name == "invalidate":
            raise KeyboardInterrupt
        return call()

    rig = Rig()
    rig.upload("a")
    with pytest.raises(KeyboardInterrupt):
        rig.wake(around)


def test_an_outage_longer_than_the_queue_keeps_messages_loses_nothing():
    rig = Rig()
    rig.upload("a")
    rig.cdn.refusal = lambda *_: "AccessDenied"
    for _ in range(20 * 24):
        rig.wake()
        rig.clock.sleep(3600)
    rig.cdn.refusal = lambda *_: None
    rig.wake()
    assert rig.sent == [["/a"]]
    assert rig.queue.history[0].receives < 5


def test_a_bad_setting_stops_it_notifies_the_admins_once_and_loses_nothing():
    rig = Rig(quiet="soon")
    rig.upload("a")
    for _ in range(2):
        with pytest.raises(BadSetting, match="quiet is 'soon'"):
            rig.wake()
    rig.parameters.texts.clear()
    rig.wake()
    assert rig.sent == [["/a"]]
    assert rig.subjects == [
        "[test] Stopped by a bad or missing setting: quiet",
        "[test] Resolved: Stopped by a bad or missing setting: quiet",
    ]


def test_an_unknown_setting_draws_a_warning_with_the_nearest(caplog):
    Rig(maxwait="1m").wake()
    assert "/maxwait is not a setting. Did you mean max_wait?" in caplog.text


def test_text_from_a_message_is_masked_in_logs_errors_and_causes(caplog):
    def refuse(distribution_id, paths, reference, send=FakeCdn.invalidate):
        if distribution_id == "E1":
            raise CallFailed(f"These paths are wrong: {paths}", "AccessDenied")
        return send(rig.cdn, distribution_id, paths, reference)

    caplog.set_level("INFO")
    rig = Rig(["E1", "E2"])
    rig.cdn.invalidate = refuse
    rig.upload("users/ann@example.com/photo.png")
    rig.queue.send(s3_event("a").replace("1970-01-01T00:00:00.000+00:00", "password=hunter22"), {})
    errors = rig.wake().errors
    [letter] = rig.dead_letters.history
    shown = f"{[vars(record) for record in caplog.records]} {errors} {letter.attributes}"
    assert "ann@" not in shown
    assert "hunter22" not in shown
    assert "photo.png" in shown
    assert rig.sent == [["/users/ann@example.com/photo.png"]]
