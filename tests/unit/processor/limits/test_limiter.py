"""Limits across instances, and waiting that is never an attempt."""

from collections import Counter
from functools import partial
from itertools import pairwise
from statistics import mean

import pytest

from sluice import Response
from sluice.ports import CallFailed
from sluice.processor import control
from tests.support.processor_rig import TIMEOUT, ProcessorRig, undisturbed
from tests.support.timeline import START

DAY = 86400


def gaps(rig):
    return [later.at - earlier.at for earlier, later in pairwise(rig.api.calls)]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_more_instances_than_slots_never_overlap_beyond_them(concurrency):
    rig = ProcessorRig(concurrency=concurrency)
    rig.api.takes = 2
    rig.send(*range(80))
    rig.play(instances=8)
    assert sorted(rig.delivered) == list(range(80))
    assert max(call.others_in_flight for call in rig.api.calls) == concurrency - 1


@pytest.mark.parametrize(("rate", "interval"), [("10/min", 6), ("0.5/s", 2), ("2/h", 1800)])
def test_calls_are_an_interval_apart(rate, interval):
    rig = ProcessorRig(concurrency=4, rate=rate, max_attempts="1")
    rig.send(*range(45))
    rig.play()
    assert len(rig.delivered) == 45
    assert rig.letters == []
    assert min(gaps(rig)) >= interval - 1e-3
    assert sum(gaps(rig)) <= 44 * interval * 1.05


def test_a_burst_goes_at_once_and_the_rest_at_the_rate():
    rig = ProcessorRig(rate="1/s", burst="4")
    rig.api.takes = 0
    rig.send(*range(6))
    rig.play()
    assert gaps(rig) == pytest.approx([0, 0, 0, 1, 1], abs=1e-3)


def test_correcting_a_slow_rate_takes_effect_at_once():
    rig = ProcessorRig(rate="1/d")
    rig.send(1)
    rig.play()
    rig.parameters.texts["rate"] = "1/s"
    rig.send(2)
    rig.play(5)
    assert rig.delivered == [1, 2]


def test_a_slow_table_delays_calls_and_never_crowds_them():
    def slowly(name, call):
        rig.clock.sleep(rig.random.uniform(0, 0.5) if name in ("load", "swap") else 0)
        return call()

    rig = ProcessorRig(concurrency=4, rate="5/s")
    rig.around = lambda: slowly
    rig.send(*range(100))
    rig.play()
    assert len(rig.delivered) == 100
    assert min(gaps(rig)) >= 0.1 - 1e-3


def test_no_call_is_made_while_the_table_cannot_be_reached():
    def without_table(name, call):
        if name in ("load", "swap"):
            raise CallFailed("down")
        return call()

    rig = ProcessorRig(max_attempts="1")
    rig.around = lambda: without_table
    rig.send(1)
    rig.play(3600)
    assert rig.api.calls == []
    assert rig.letters == []
    assert rig.metrics[0][0] == "Faults"
    rig.around = lambda: undisturbed
    rig.play()
    assert rig.delivered == [1]


def test_no_call_starts_that_could_outlast_the_invocation():
    rig = ProcessorRig(timeout="100s")
    rig.api.takes = 100
    rig.send(*range(5))
    rig.invoke()
    assert len(rig.api.calls) == 2
    assert rig.clock.now < START + TIMEOUT
    rig.play()
    assert sorted(rig.delivered) == list(range(5))


def test_twenty_throttles_spend_no_attempt_and_send_nothing_to_the_queue():
    rig = ProcessorRig(max_attempts="1")
    rig.api.script(*[429] * 20)
    rig.send(1)
    rig.play()
    assert rig.delivered == [1]
    assert len(rig.queue.history) == 1
    assert min(gaps(rig)) >= 5


def test_a_job_that_is_always_throttled_lets_the_others_pass():
    rig = ProcessorRig()
    rig.api.answer = lambda call: Response(429 if call.data == 0 else 200, {"retry-after": "1"})
    rig.send(*range(5))
    rig.play(60)
    assert rig.delivered == [1, 2, 3, 4]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_stops_every_instance_even_one_that_has_booked(status):
    rig = ProcessorRig(concurrency=2, rate="1/s")
    rig.api.script(Response(status, {"retry-after": "30"}))
    rig.send(*range(20))
    rig.play()
    assert gaps(rig)[0] >= 30
    assert sorted(rig.delivered) == list(range(20))


@pytest.mark.parametrize("status", [429, 503])
def test_a_pause_of_a_day_is_kept_reported_and_ended(status):
    rig = ProcessorRig()
    rig.api.script(Response(status, {"retry-after": "86400"}))
    rig.send(1)
    rig.play()
    assert DAY <= gaps(rig)[0] <= DAY + 3600
    assert rig.subjects[0] == "[test] The API is throttling every call"
    assert rig.subjects[-1].startswith("[test] Resolved")


@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize(("status", "pause"), [(429, 3600), (429, 600), (403, 3600), (503, 3600)])
def test_a_job_that_is_always_throttled_pauses_the_others_once(status, pause, fifo):
    def answer(call):
        return Response(status, {"retry-after": str(pause)}) if call.data == 0 else 200

    rig = ProcessorRig(fifo=fifo, max_attempts="1")
    rig.api.answer = answer
    for job in range(200):
        send = partial(rig.send, job, group=str(job) if fifo else None)
        rig.clock.at(START + 60 * job, send)
    rig.clock.sleep(0)
    rig.play(210 * 60)
    assert sorted(rig.delivered) == list(range(1, 200))
    late = [call.data for call in rig.api.accepted() if call.at - START - 60 * call.data > 30]
    assert max(late) <= pause / 60
    throttled = [call.at for call in rig.api.calls if call.data == 0]
    assert len(throttled) >= 3
    assert all(later - earlier >= pause for earlier, later in pairwise(throttled))
    assert rig.letters == []


def test_while_every_job_is_throttled_no_call_is_made_inside_a_pause():
    rig = ProcessorRig(concurrency=2, rate="1/s", max_attempts="1")
    throttle = Response(429, {"retry-after": "60"})
    rig.api.answer = lambda call: throttle if call.at < START + 3000 else 200
    rig.send(*range(6))
    rig.play()
    pairs = pairwise(rig.api.calls)
    assert min(later.at - call.at for call, later in pairs if call.status == 429) >= 60
    assert sorted(rig.delivered) == list(range(6))


def test_several_jobs_that_are_always_throttled_pause_the_others_once_each():
    rig = ProcessorRig()
    throttle = Response(429, {"retry-after": "3600"})
    rig.api.answer = lambda call: throttle if call.data < 3 else 200
    for job in range(420):
        rig.clock.at(START + 60 * job, partial(rig.send, job))
    rig.clock.sleep(0)
    rig.play(430 * 60)
    assert sorted(rig.delivered) == list(range(3, 420))
    late = [call.data for call in rig.api.accepted() if call.at - START - 60 * call.data > 30]
    assert max(late) <= 4 * 60


@pytest.mark.parametrize("fifo", [False, True])
def test_a_backlog_passes_several_jobs_that_are_always_throttled(fifo):
    rig = ProcessorRig(fifo=fifo)
    throttle = Response(429, {"retry-after": "3600"})
    rig.api.answer = lambda call: throttle if call.data < 3 else 200
    for job in range(120):
        rig.send(job, group=str(job) if fifo else None)
    rig.play(3.2 * 3600)
    assert sorted(rig.delivered) == list(range(3, 120))


@pytest.mark.parametrize(
    ("quota", "window", "options", "most"),
    [
        (5, 60, {"concurrency": 4}, 0),
        (5, 600, {"fifo": True}, 0),
        (5, 3600, {}, 5),
        (1, 600, {}, 5),
    ],
)
def test_a_quota_for_all_jobs_is_seldom_taken_for_one_jobs_own(quota, window, options, most):
    def calls_inside_a_pause(seed):
        def answer(call):
            number, elapsed = divmod(call.at - START, window)
            used[number] += 1
            throttle = Response(429, {"retry-after": f"{window - elapsed}"})
            return 200 if used[number] <= quota else throttle

        rig, used = ProcessorRig(rate="1/s", seed=seed, **options), Counter()
        rig.api.answer = answer
        for job in range(60):
            rig.send(job, group=str(job % 10) if options.get("fifo") else None)
        rig.play()
        assert len(rig.delivered) == 60
        return sum(max(calls - quota - 1, 0) for calls in used.values())

    assert mean(map(calls_inside_a_pause, range(6 if most else 1))) <= most


@pytest.mark.parametrize("status", [409, 422, 500])
def test_retry_after_on_a_failure_of_one_job_pauses_no_other(status):
    rig = ProcessorRig()
    rig.api.script(Response(status, {"retry-after": "7200"}))
    rig.send(*range(5))
    rig.play(5)
    assert rig.delivered == [1, 2, 3, 4]
    rig.play(7100)
    assert len(rig.api.calls) == 5


def test_a_success_that_spends_the_quota_pauses_until_it_returns():
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(START) + 100)}
    rig = ProcessorRig()
    rig.api.script(Response(200, headers))
    rig.send(1, 2)
    rig.play()
    assert rig.delivered == [1, 2]
    assert gaps(rig) == [pytest.approx(100, abs=1)]


@pytest.mark.parametrize(
    ("pause", "within"), [(200, 25), (DAY, 400)], ids=["asleep", "in the queue"]
)
def test_resume_ends_a_pause(pause, within):
    rig = ProcessorRig()
    rig.api.script(Response(429, {"retry-after": str(pause)}))
    rig.send(1, 2)
    rig.clock.at(START + 30, lambda: control.resume(rig.store, rig.clock.now))
    rig.play(30 + within)
    assert sorted(rig.delivered) == [1, 2]
    assert rig.api.calls[-1].at < START + 30 + within
    assert ["Resolved" in each for each in rig.subjects] == [False, True] * (pause == DAY)


def test_until_url_and_rate_are_set_jobs_wait_and_the_admins_are_notified_once():
    rig = ProcessorRig(max_attempts="1")
    settings, rig.parameters.texts = rig.parameters.texts, {}
    rig.send(*range(30))
    rig.play(3600)
    [(_, text, _)] = rig.topic.published
    assert "/sluice/test/processor/url is not set" in text
    rig.parameters.texts = settings
    rig.play()
    assert len(rig.delivered) == 30
    assert len(rig.subjects) == 2


def test_pausing_stops_an_instance_that_is_asleep():
    rig = ProcessorRig(rate="1/2m")
    rig.send(1, 2)
    rig.clock.at(START + 10, lambda: rig.parameters.texts.update(paused="true"))
    rig.play(600)
    assert rig.delivered == [1]


def test_a_long_pause_warns_at_7_days_and_dead_letters_jobs_at_12():
    rig = ProcessorRig(paused="true")
    rig.send(1)
    rig.play(7 * DAY - 60)
    assert rig.subjects == []
    rig.play(5 * DAY - 60)
    assert rig.subjects[0] == "[test] Jobs have waited 7 days"
    assert rig.letters == []
    rig.play(3600)
    assert [(cause["code"], cause["transient"]) for cause in rig.causes] == [("expired", True)]
