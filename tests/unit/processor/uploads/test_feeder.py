from collections import Counter

import pytest

from sluice import Retry
from sluice.processor.uploads import window
from tests.support.processor_rig import answer
from tests.support.samples import BUCKET
from tests.support.upload_rig import BATCHES, UploadRig, items_in

FOUR_MINUTES, DAY = 240, 86400
PACES = pytest.mark.parametrize(
    ("settings", "takes"),
    [
        ({"rate": "60/min"}, 0.1),
        ({"rate": "2/min", "concurrency": 4}, 0.1),
        ({"rate": "100/s"}, 9.0),
        ({"rate": "100/s", "concurrency": 4, "timeout": "60s"}, 50.0),
        ({"rate": "100/s", "cost": "100", "cost_rate": "300/min", "concurrency": 4}, 0.1),
        ({"rate": "6/min", **BATCHES}, 1.0),
    ],
    ids=["limited", "very-limited", "slow", "very-slow", "costly", "batches"],
)


@PACES
@pytest.mark.parametrize("after", [1, 250])
def test_a_job_and_a_second_file_wait_at_most_four_minutes(settings, takes, after):
    rig = UploadRig(**settings)
    rig.api.takes, start = takes, rig.clock.now + after
    rig.give("big", 5000)
    rig.later(after, rig.give_job)
    rig.later(after + 300, lambda: rig.give("small", 5))
    rig.play(after + 300 + FOUR_MINUTES)
    assert rig.calls_for("job")[0].at - start <= FOUR_MINUTES
    # Its event waits in the queue once, and then its first row.
    assert rig.calls_for("small")[0].at - start - 300 <= FOUR_MINUTES
    assert rig.report("big").waiting > 3000


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fifo", [False, True])
def test_feeding_keeps_the_pace(concurrency, fifo):
    rig = UploadRig(rate="5/s", concurrency=concurrency, fifo=fifo)
    rig.give("a", 600)
    rig.play()
    assert rig.api.calls[-1].at - rig.api.calls[0].at <= 1.1 * 600 / 5


def test_two_files_share_the_pace():
    rig = UploadRig(rate="60/min")
    rig.give("a", 1000)
    rig.give("b", 1000)
    rig.play(600)
    assert min(len(rig.sent("a")), len(rig.sent("b"))) > 250


def test_more_files_than_may_share_the_window_all_finish(monkeypatch):
    monkeypatch.setattr(window, "MAX_SHARING", 5)
    rig = UploadRig(rate="2/min", concurrency=2)
    for name in range(20):
        rig.give(f"f{name}", 3)
    rig.play()
    assert [each.delivered for each in rig.reports.newest_first()] == [3] * 20
    assert list(rig.reports.open()) == []


@pytest.mark.parametrize("settings", [{}, BATCHES])
def test_fifo_keeps_the_order_of_rows_files_and_jobs(settings):
    rig = UploadRig(fifo=True, concurrency=4, bad=[7], **settings)
    rig.give("a", 250)
    rig.give_job()
    rig.give("b", 50)
    rig.play()
    expected = [("a", n) for n in range(250)] + [("job", -1)] + [("b", n) for n in range(50)]
    assert [(name, int(n)) for call in rig.api.calls for name, n in items_in(call)] == expected


def test_an_upload_holds_no_other_fifo_group():
    rig = UploadRig(fifo=True, rate="60/min", concurrency=2)
    rig.give("a", 5000)
    rig.later(100, lambda: rig.give_job("other"))
    rig.play(100 + FOUR_MINUTES)
    assert rig.sent("job") == [-1]


def test_the_original_may_be_overwritten_once_it_has_been_read():
    rig = UploadRig(rate="60/min")
    rig.send(rig.upload("a", b"name,n\n" + b"a,1\n" * 300, versioned=False))
    rig.later(5, lambda: rig.objects.put(BUCKET, "a", None, b"name,n\nb,2\n", "text/csv"))
    rig.play()
    assert rig.delivered == [{"name": "a", "n": "1"}] * 300


@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize("settings", [{"rate": "10/s, 2/day"}, {"rate": "10/s, 1/day", **BATCHES}])
def test_a_file_that_needs_twenty_days_arrives_whole(settings, fifo):
    rig = UploadRig(fifo=fifo, concurrency=2, **settings)
    rig.give("a", rows := 21 * int(settings.get("batch_size", 2)))
    rig.play(30 * DAY)
    assert rig.api.calls[-1].at - rig.api.calls[0].at >= 19 * DAY
    assert (rig.sent("a") if fifo else sorted(rig.sent("a"))) == list(range(rows))
    assert rig.counts("a") == ("finished", rows, 0, 0, 0)
    assert rig.queue.expired == rig.queue.redriven == rig.letters == []
    assert [each for each in rig.subjects if "quota" not in each] == []


@pytest.mark.parametrize("names_a_time", [True, False])
def test_a_quota_that_only_the_api_knows_keeps_the_file_out_of_the_queue(names_a_time):
    def respond(call):
        day, time_of_day = divmod(call.at - start, DAY)
        used[day] += 1
        headers = {"retry_after": f"{DAY - time_of_day + 1:.0f}"} if names_a_time else {}
        return answer(429, **headers) if used[day] > 10 else 200

    rig, used = UploadRig(rate="1/10s", retry_delay="10m"), Counter()
    rig.api.answer, start = respond, rig.clock.now
    rig.give("a", 500)
    rig.later(DAY / 2, rig.give_job)
    rig.play(1.5 * DAY)
    assert len(rig.queue.messages) <= 9 + window.MAX_THROTTLED
    if names_a_time:
        assert rig.calls_for("job")[0].at - start <= DAY + FOUR_MINUTES


def test_a_job_is_sent_as_soon_as_a_spent_quota_is_back():
    rig = UploadRig(rate="1/10s, 20/day")
    rig.give("a", 500)
    rig.later(DAY / 2, rig.give_job)
    rig.play(1.1 * DAY)
    assert "job" in [call.data["name"] for call in rig.api.calls[20:31]]


def test_a_row_that_newer_rows_keep_overtaking_is_queued_afresh_before_it_expires():
    rig = UploadRig(rate="1/s, 1/day", max_attempts="100")
    until = rig.clock.now + 13 * DAY
    rig.deliver = lambda job, api: (
        overtaken()
        if job.row == 2 and rig.clock.now < until
        else api.request("POST", json=job.data)
    )
    rig.give("a", 16)
    rig.play(20 * DAY)
    assert rig.counts("a") == ("finished", 16, 0, 0, 0)


def overtaken():
    raise Retry("Not now", after=11 * 3600)


def test_rows_outlast_the_queue_while_the_processor_is_paused():
    rig = UploadRig()
    rig.give("a", 50)
    rig.later(0.5, lambda: rig.parameters.texts.update(paused="true"))
    rig.later(16 * DAY, lambda: rig.parameters.texts.pop("paused"))
    rig.play(17 * DAY)
    assert sorted(rig.sent("a")) == list(range(50))
    assert rig.letters == []


def test_an_upload_that_cannot_finish_while_its_copy_is_kept_is_cancelled():
    rig = UploadRig(rate="1/s")
    rig.give("a", 1000)
    rig.later(5, rig.pause)
    rig.play()
    rig.clock.sleep(90 * DAY - 60)
    rig.resume()
    rig.play()
    assert rig.counts("a") == ("cancelled", len(rig.api.calls), 0, 1000 - len(rig.api.calls), 0)
    assert "It did not finish within 90 days." in rig.topic.published[-1][1]
    assert not rig.queue.messages


def test_rows_that_wait_for_a_retry_do_not_hold_up_the_rest():
    rig = UploadRig(rate="10/s", retry_delay="10m")
    rig.api.answer = lambda call: 200 if int(call.data["n"]) % 3 else 500
    rig.give("a", 300)
    rig.play(120)
    assert rig.report("a").delivered == 200


def test_an_outage_queues_only_the_rows_that_its_probes_need():
    rig = UploadRig(concurrency=2)
    until = rig.clock.now + 3600
    rig.api.answer = lambda call: 503 if call.at < until else 200
    rig.give("a", 500)
    rig.play(3500)
    assert len(rig.queue.messages) <= len(rig.api.calls) + 40
    rig.play()
    assert rig.counts("a") == ("finished", 500, 0, 0, 0)


@pytest.mark.parametrize(("rate", "purged"), [("60/min", "ab"), ("30/h", "a")])
def test_a_new_file_is_fed_although_the_messages_of_others_were_purged(rate, purged):
    rig = UploadRig(rate=rate)
    for name in purged:
        rig.give(name, 1000)
    rig.play(200)
    rig.queue.messages.clear()
    rig.give("new", 5)
    rig.play()
    assert rig.counts("new") == ("finished", 5, 0, 0, 0)


def test_batches_that_are_halved_keep_a_job_waiting_at_most_four_minutes():
    rig = UploadRig(rate="20/min", batch_size="100", concurrency=4)
    rig.api.answer = lambda call: 422 if any(int(n) % 20 == 7 for _, n in items_in(call)) else 200
    start = rig.clock.now + 400
    rig.give("a", 5000)
    rig.later(400, rig.give_job)
    rig.play(400 + FOUR_MINUTES)
    assert rig.calls_for("job")[0].at - start <= FOUR_MINUTES


def test_very_slow_calls_still_use_every_instance():
    rig = UploadRig(concurrency=6, timeout="4m")
    rig.api.takes = 150
    rig.give("a", 100)
    rig.play(1500)
    assert max(call.others_in_flight for call in rig.api.calls) == 5
