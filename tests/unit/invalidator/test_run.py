"""One wake-up at a time, on fakes. tests/simulation adds timing and chance."""

import json

import pytest

from sluice.invalidator import intake, listing
from sluice.letters import LABEL
from sluice.ports import CallFailed, Depth
from sluice.settings import BadSetting
from tests.support.fakes import FakeCdn
from tests.support.rig import Rig
from tests.support.samples import (
    TEST_EVENT,
    distribution_config,
    eventbridge_event,
    origin,
    s3_event,
)

FOLDER = [f"docs/{number}.html" for number in range(40)]


def failing(*names):
    def around(name, call):
        if name in names:
            raise CallFailed(f"{name} failed")
        return call()

    return around


def subjects(rig):
    return [subject for subject, _, _ in rig.topic.published]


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
    assert (reports[0].status, rig.sent) == ("busy", [["/a", "/b"]])


def test_the_test_event_is_dropped():
    rig = Rig()
    rig.queue.send(TEST_EVENT, {})
    rig.wake()
    assert (rig.sent, rig.queue.messages, rig.dead_letters.messages) == ([], {}, {})


def test_an_unreadable_message_is_set_aside_with_its_reason():
    rig = Rig()
    rig.queue.send("hello", {})
    rig.upload("a")
    rig.wake()
    [letter] = rig.dead_letters.history
    assert (rig.sent, rig.queue.messages, letter.body) == ([["/a"]], {}, "hello")
    assert "not JSON" in json.loads(letter.attributes[LABEL].value)["cause"]["detail"]


def test_one_that_cannot_be_set_aside_stays_and_blocks_nothing():
    rig = Rig()
    rig.queue.send("hello", {})
    rig.upload("a")
    rig.wake(failing("send"))
    assert (rig.sent, rig.queue.depth()) == ([["/a"]], Depth(1, 0))


def test_the_same_keys_twice_are_two_invalidations():
    rig = Rig()
    for _ in range(2):
        rig.upload("a")
        rig.wake()
    assert rig.sent == [["/a"], ["/a"]]


def test_a_request_whose_reply_was_lost_is_not_paid_for_twice():
    def lose_reply(name, call):
        result = call()
        if name == "invalidate":
            raise CallFailed("timed out")
        return result

    rig = Rig()
    rig.upload("a")
    assert rig.wake(lose_reply).errors
    rig.wake()
    assert (rig.sent, rig.queue.messages) == ([["/a"]], {})


@pytest.mark.parametrize("code", ["TooManyInvalidationsInProgress", "Throttling", "AccessDenied"])
def test_nothing_is_deleted_until_a_request_succeeds(code):
    rig = Rig()
    rig.upload("a", "b")
    rig.cdn.refusal = lambda *_: code
    assert code in rig.wake().errors["E1"]
    assert rig.queue.depth() == Depth(2, 0)
    rig.cdn.refusal = lambda *_: None
    rig.wake()
    assert (rig.sent, rig.queue.messages) == ([["/a", "/b"]], {})


@pytest.mark.parametrize(
    "code",
    [
        "InvalidArgument",
        "BatchTooLarge",
        "TooManyInvalidationsInProgress",
        "Throttling",
        "ThrottlingException",
        "RequestLimitExceeded",
        "TooManyRequestsException",
        "429",
    ],
)
@pytest.mark.parametrize("keys", [["docs/é~1", "docs/ü~2"], ["docs/a", "docs/b"]])
def test_a_refused_plan_falls_back_to_one_wildcard(code, keys):
    rig = Rig()
    rig.upload(*keys)
    rig.cdn.refusal = lambda _, paths: len(paths) > 1 and code
    assert not rig.wake().errors
    assert rig.sent == [["/docs*"]]


@pytest.mark.parametrize("code", ["AccessDenied", "ServiceUnavailable", "ReadTimeoutError"])
def test_a_failure_that_fewer_paths_would_not_cure_evicts_nothing_more(code):
    rig = Rig()
    rig.upload("a", "b")
    rig.cdn.refusal = lambda _, paths: len(paths) > 1 and code
    assert (list(rig.wake().errors), rig.sent) == (["E1"], [])


def test_the_bucket_is_listed_only_when_needed_and_only_where_it_matters():
    rig = Rig()
    rig.cdn.configs["E1"] = distribution_config(origin(path="/web"))
    rig.upload("web/a", "elsewhere")
    rig.wake()
    assert rig.bucket.listed == []
    rig.bucket.objects["web/docs/kept.css"] = "old"
    rig.upload(*(f"web/docs/v2-{number}" for number in range(40)), "web/docs/a")
    rig.wake()
    assert rig.bucket.listed == ["web/docs"]
    assert rig.sent == [["/a"], ["/docs/a", "/docs/v2-*"]]


def test_a_change_outside_the_origin_path_sends_nothing():
    rig = Rig()
    rig.cdn.configs["E1"] = distribution_config(origin(path="/web"))
    rig.upload("logs/1")
    rig.wake()
    assert (rig.sent, rig.queue.messages) == ([], {})


@pytest.mark.parametrize("trouble", ["denied", "too many"])
def test_without_a_listing_the_plan_still_covers(trouble, monkeypatch):
    monkeypatch.setattr(listing, "MAX_KEYS", 10)
    rig = Rig()
    rig.upload(*FOLDER, "js/a.js")
    rig.wake(failing("pages") if trouble == "denied" else failing())
    assert rig.stale_urls() == []
    assert all(path.startswith(("/docs/", "/js/a.js")) for path in rig.sent[0])


def test_ignored_keys_are_deleted_and_do_not_hold_a_burst_open():
    rig = Rig(ignore="logs/*")
    began = rig.clock.now
    rig.upload("a")
    for second in range(0, 300, 10):
        rig.clock.at(began + second, lambda: rig.upload("logs/today"))
    rig.wake()
    assert rig.sent == [["/a"]]
    assert rig.cdn.created[0].at < began + 40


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
    assert subjects(rig) == ["[test] E1 does not serve the site's bucket"]


@pytest.mark.parametrize("path", ["", "/{{tenant}}"])
def test_a_multi_tenant_distribution_is_an_error_and_keeps_its_changes(path):
    rig = Rig(["E1", "E2"])
    rig.cdn.configs["E1"] = distribution_config(origin(path=path), ConnectionMode="tenant-only")
    rig.upload("acme/a")
    for _ in range(2):
        assert "tenant-only" in rig.wake().errors["E1"]
    assert subjects(rig) == ["[test] E1 is a multi-tenant distribution"]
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


def test_more_events_than_may_be_in_flight_are_one_invalidation():
    rig = Rig()
    rig.bucket.objects["kept.html"] = "old"
    rig.upload(*(f"tiles/{number % 100}/{number}.png" for number in range(125_000)))
    rig.wake()
    assert (rig.sent, rig.queue.messages) == ([["/tiles/*"]], {})


def test_what_had_to_be_stored_is_widened_to_fit_and_found_by_the_sweep(monkeypatch):
    monkeypatch.setattr(intake, "MAX_HELD", 100)
    rig = Rig()
    rig.upload(*(f"tiles/{number % 3}/{number:0200}" for number in range(3000)))
    rig.wake(failing("invalidate"))
    assert rig.queue.messages == {}
    rig.wake()
    assert rig.sent == [["/tiles/0*", "/tiles/1*", "/tiles/2*"]]


def test_a_bad_setting_stops_it_tells_the_admins_once_and_loses_nothing():
    rig = Rig(quiet="soon")
    rig.upload("a")
    for _ in range(2):
        with pytest.raises(BadSetting, match="quiet is 'soon'"):
            rig.wake()
    rig.parameters.texts.clear()
    rig.wake()
    assert rig.sent == [["/a"]]
    assert subjects(rig) == [
        "[test] Stopped by a bad or missing setting: quiet",
        "[test] Resolved: Stopped by a bad or missing setting: quiet",
    ]


def test_changes_that_expire_behind_a_bad_setting_are_made_up_for():
    rig = Rig(quiet="soon")
    rig.upload("a")
    for _ in range(16):
        with pytest.raises(BadSetting):
            rig.wake()
        rig.clock.sleep(86400)
    rig.parameters.texts.clear()
    rig.wake()
    assert rig.sent == [["/*"]]


def test_an_unknown_setting_draws_a_warning_with_the_nearest(caplog):
    Rig(maxwait="1m").wake()
    assert "/maxwait is not a setting. Did you mean max_wait?" in caplog.text


def test_a_bucket_that_stops_sending_events_is_reported_and_made_up_for():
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


def test_a_flush_does_not_wait_for_quiet():
    rig = Rig(quiet="10m")
    began = rig.clock.now
    rig.upload("a")
    assert [each.paths for each in rig.flush().invalidations] == [["/a"]]
    assert rig.clock.now - began < 10


def test_a_flush_hurries_a_run_that_is_gathering_and_reports_its_request():
    rig = Rig(quiet="10m")
    began = rig.clock.now
    rig.upload("a")
    rig.clock.spawn(began, rig.wake)
    rig.clock.sleep(1)
    assert [each.paths for each in rig.flush().invalidations] == rig.sent == [["/a"]]
    assert rig.clock.now - began < 30


def test_a_flush_that_comes_too_late_names_the_invalidation_to_wait_for():
    rig = Rig()
    rig.upload("a")
    rig.wake()
    report = rig.flush()
    assert (report.invalidations, [each.paths for each in report.earlier]) == ([], [["/a"]])


def test_a_flush_covers_what_an_earlier_run_could_not_release():
    rig = Rig()
    rig.upload("a")
    with pytest.raises(CallFailed):
        rig.wake(failing("invalidate", "release"))
    rig.flush()
    assert rig.stale_urls() == []


@pytest.mark.parametrize(
    ("contents", "is_sent"),
    [(["A"], False), (["A", "A"], False), (["B"], True), (["B", "A"], True), ([None, "A"], True)],
)
def test_skip_identical_after_content_a(contents, is_sent):
    rig = Rig(skip_identical="true")
    rig.upload("page", content="A")
    rig.wake()
    for content in contents:
        rig.queue.send(rig.write("page", content), {})
    rig.wake()
    assert (rig.sent[1:], rig.queue.messages) == ([["/page"]] * is_sent, {})


def test_identical_uploads_count_unless_they_are_to_be_skipped():
    rig = Rig()
    for _ in range(2):
        rig.upload("page", content="A")
        rig.wake()
    assert len(rig.sent) == 2


def test_an_upload_that_was_ignored_is_not_taken_for_invalidated():
    rig = Rig(skip_identical="true")
    for ignore, content in [("none", "A"), ("*.xml", "B"), ("none", "B")]:
        rig.parameters.texts["ignore"] = ignore
        rig.upload("feed.xml", content=content)
        rig.wake()
    assert rig.sent == [["/feed.xml"], ["/feed.xml"]]


def test_an_unreadable_message_may_have_been_a_change_of_any_key():
    rig = Rig(skip_identical="true")
    for _ in range(2):
        rig.upload("a", content="A")
        rig.wake()
        rig.queue.send("garbled", {})
        rig.wake()
    assert rig.sent == [["/a"], ["/a"]]


def test_a_flush_covers_everything_while_the_bucket_is_silent():
    rig = Rig()
    rig.bucket.has_events = False
    rig.flush()
    assert rig.sent == [["/*"]]


def test_a_key_from_eventbridge_is_covered_whether_or_not_it_was_encoded():
    rig = Rig()
    rig.queue.send(eventbridge_event("caf%C3%A9"), {})
    rig.wake()
    assert rig.sent == [["/caf%25C3%25A9", "/caf%C3%A9"]]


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
    assert ("ann@" in shown, "hunter22" in shown, "photo.png" in shown) == (False, False, True)
    assert rig.sent == [["/users/ann@example.com/photo.png"]]
