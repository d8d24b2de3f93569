import pytest

from tests.support.processor_rig import TIMED_OUT, answer, posting
from tests.support.rig import Intercepted
from tests.support.upload_rig import BATCHES, UploadRig

KINDS = pytest.mark.parametrize(
    "settings",
    [
        {"rate": "2/s", "concurrency": 4},
        {"rate": "2/min", "concurrency": 4},
        {"rate": "2/s", "fifo": True},
        {"rate": "12/min", "concurrency": 2, **BATCHES},
        {"rate": "2/min", "fifo": True, **BATCHES},
    ],
    ids=["quick", "slow", "fifo", "batches", "fifo-batches"],
)


@KINDS
@pytest.mark.parametrize("after", [0.5, 7, 19, 31])
def test_a_pause_acts_within_ten_seconds_and_a_resume_sends_each_row_once(settings, after):
    rig = UploadRig(**settings)
    start = rig.clock.now
    rig.give("a", 120)
    rig.later(after, rig.pause)
    rig.play()
    assert rig.api.calls[-1].at <= start + after + 10
    done = len(rig.sent("a"))
    assert rig.counts("a") == ("paused", done, 0, 0, 120 - done)
    rig.clock.sleep(20 * 86400)
    rig.resume()
    rig.play()
    assert (rig.sent("a") if rig.group else sorted(rig.sent("a"))) == list(range(120))
    assert rig.counts("a") == ("finished", 120, 0, 0, 0)


@KINDS
@pytest.mark.parametrize("pause_for", [0.1, 4, 40])
def test_a_short_pause_repeats_no_row(settings, pause_for):
    rig = UploadRig(**settings)
    rig.give("a", 120)
    for at in (7, 52):
        rig.later(at, rig.pause)
        rig.later(at + pause_for, rig.resume)
    for _ in range(3):
        rig.play()
        rig.clock.sleep(100)
    assert (rig.sent("a") if rig.group else sorted(rig.sent("a"))) == list(range(120))


@KINDS
def test_a_cancel_touches_no_other_job(settings):
    rig = UploadRig(**settings)
    start = rig.clock.now
    rig.give("a", 500)
    rig.give("b", 30)
    rig.give_job()
    rig.later(12, lambda: rig.cancel("a"))
    rig.play()
    assert all(call.at <= start + 22 for call in rig.calls_for("a"))
    done = len(rig.sent("a"))
    assert rig.counts("a") == ("cancelled", done, 0, 500 - done, 0)
    assert rig.counts("b") == ("finished", 30, 0, 0, 0)
    assert rig.sent("job") == [-1]
    assert rig.letters == rig.subjects == []
    assert list(rig.reports.open()) == []


@pytest.mark.parametrize("fifo", [False, True])
def test_a_paused_upload_holds_later_ones_only_on_fifo(fifo):
    rig = UploadRig(rate="2/s", fifo=fifo)
    rig.give("a", 100)
    rig.give("b", 100)
    rig.later(5, lambda: rig.pause("a"))
    rig.play()
    assert rig.report("b").delivered == (0 if fifo else 100)
    rig.resume("a")
    rig.play()
    assert rig.report("a").delivered == rig.report("b").delivered == 100


@pytest.mark.parametrize("refusal", [answer(429, retry_after="25"), answer(500)])
@pytest.mark.parametrize("settings", [{}, BATCHES])
def test_a_row_that_waits_for_another_try_is_paused_too(refusal, settings):
    rig = UploadRig(**settings)
    rig.api.answer = lambda call: refusal if len(rig.api.calls) == 1 else rig.respond(call)
    rig.give("a", 1)
    rig.later(2, rig.pause)
    rig.play()
    assert len(rig.api.calls) == 1
    rig.resume()
    rig.play()
    assert rig.counts("a") == ("finished", 1, 0, 0, 0)


def test_a_pause_stops_a_function_between_its_requests():
    rig = UploadRig(rate="1/20s")
    rig.deliver, rig.api.answer = posting(3), lambda call: 200
    rig.give("a", 1)
    rig.later(2, rig.pause)
    rig.play()
    assert len(rig.api.calls) == 1


def test_a_file_that_is_sent_whole_can_be_paused_resumed_and_cancelled():
    rig = UploadRig(payload="bytes", paused="true")
    rig.api.answer = lambda call: 200
    rig.give("a", 1)
    rig.give("b", 1)
    rig.play(5)
    rig.pause("a")
    rig.cancel("b")
    del rig.parameters.texts["paused"]
    rig.play(600)
    assert rig.api.calls == []
    rig.resume("a")
    rig.play()
    assert rig.bodies == [b"name,n\na,0\n"]
    assert rig.counts("a") == ("finished", 1, 0, 0, 0)
    assert rig.counts("b")[0] == "cancelled"
    assert not rig.queue.messages


def test_a_file_can_be_paused_or_cancelled_before_it_is_read():
    rig = UploadRig(paused="true")
    rig.give("a", 5)
    rig.give("b", 5)
    rig.play(5)
    rig.pause("a")
    rig.cancel("b")
    del rig.parameters.texts["paused"]
    rig.play()
    assert rig.api.calls == []
    rig.resume("a")
    rig.play()
    assert rig.counts("a") == ("finished", 5, 0, 0, 0)
    assert rig.sent("b") == []


def test_a_resume_restarts_an_upload_whose_messages_were_purged():
    rig = UploadRig(rate="2/s")
    rig.give("a", 100)
    rig.play(10)
    rig.queue.messages.clear()
    rig.resume()
    rig.play()
    assert sorted(rig.sent("a")) == list(range(100))


def test_a_retried_letter_waits_for_a_resume_and_outlives_a_cancel():
    rig = UploadRig(rate="2/s", bad=[0])
    rig.give("a", 100)
    rig.later(5, rig.pause)
    rig.play()
    rig.retry(rig.letters[0])
    rig.play(3600)
    assert rig.sent("a").count(0) == 1
    rig.cancel()
    rig.play()
    assert [each["code"] for each in rig.causes] == ["http-422", "cancelled"]
    assert rig.letters[1].body == rig.letters[0].body


@pytest.mark.parametrize(("limit", "failed"), [("5", 5), ("2%", 4)])
def test_max_failed_pauses_the_upload_and_notifies_once(limit, failed):
    rig = UploadRig(max_failed=limit, bad=range(1, 20, 2))
    rig.give("a", 200)
    rig.play()
    assert rig.counts("a") == ("paused", failed, failed, 0, 200 - 2 * failed)
    [(subject, text, _)] = rig.topic.published
    assert subject == f"[test] a is paused, and {failed} of its 200 rows failed"
    assert f"max_failed ({limit})" in text
    assert f"sluice upload resume {rig.report().short_id} --stack test" in text


def test_max_failed_counts_afresh_after_a_resume():
    rig = UploadRig(max_failed="5", bad=range(1, 14, 2))
    rig.give("a", 200)
    rig.play()
    rig.resume()
    rig.play()
    assert rig.counts("a") == ("finished", 193, 7, 0, 0)
    assert rig.subjects[1:] == ["[test] a has finished, and 7 of its 200 rows failed"]


def test_a_second_pause_for_max_failed_is_notified_too():
    rig = UploadRig(max_failed="2", bad=range(1, 14, 2))
    rig.give("a", 200)
    rig.play()
    rig.resume()
    rig.play()
    assert rig.subjects == [f"[test] a is paused, and {n} of its 200 rows failed" for n in (2, 4)]


def test_repaired_letters_do_not_raise_max_failed():
    rig = UploadRig(rate="1/s", max_failed="3", bad=[1, 3, 5, *range(60, 99, 2)])
    rig.give("a", 100)
    rig.play()
    rig.bad -= {1, 3, 5}
    rig.resume()
    for letter in rig.letters:
        rig.retry(letter)
    rig.play()
    assert (rig.report().state, rig.report().failed) == ("paused", 3)


@pytest.mark.parametrize("stop", [UploadRig.pause, UploadRig.cancel])
def test_a_stopped_batch_without_an_answer_does_not_hold_up_the_corrected_file(stop):
    rig = UploadRig(idempotency_key="n", **BATCHES)
    rig.api.answer = lambda call: TIMED_OUT if len(rig.api.calls) == 1 else rig.respond(call)
    rig.give("a", 10)
    rig.later(1, lambda: stop(rig))
    rig.play()
    rig.give("b", 10)
    rig.play(5)
    assert rig.counts("b") == ("finished", 10, 0, 0, 0)


def test_a_needless_resume_does_not_cut_off_a_job():
    rig = UploadRig(rate="1/5s", retry_on_timeout="false")
    rig.deliver, rig.api.answer = posting(3), lambda call: 200
    rig.give("a", 4)
    rig.later(3, rig.resume)
    rig.play()
    assert (rig.report().delivered, len(rig.api.calls)) == (4, 12)


def test_a_retried_letter_of_a_paused_upload_hides_no_later_file_on_fifo():
    rig = UploadRig(rate="2/s", bad=[0], fifo=True)
    rig.give("a", 100)
    rig.later(5, rig.pause)
    rig.play()
    rig.retry(rig.letters[0])
    rig.give("b", 5)
    rig.play(60)
    assert rig.counts("b") == ("sending", 0, 0, 0, 5)


def test_a_row_that_fails_just_after_a_cancel_gets_a_summary():
    rig = UploadRig(bad=[0])
    rig.api.takes = 5
    rig.give("a", 10)
    rig.later(1, rig.cancel)
    rig.play()
    assert rig.subjects == ["[test] a was cancelled, and 1 of its 10 rows failed"]


def test_paused_uploads_cost_the_others_no_reads():
    def around(name, call):
        result = call()
        read.extend(result if name == "load_many" else [])
        return result

    rig, read = UploadRig(max_failed="1", bad=[0]), []
    for name in range(10):
        rig.give(f"f{name}", 30)
    rig.play()
    assert [each.state for each in rig.reports.open()] == ["paused"] * 10
    rig.bad, rig.upload_table = set(), Intercepted(rig.upload_table, around)
    rig.give("a", 30)
    rig.play()
    assert set(read) == {f"file#{rig.report('a').name}"}
