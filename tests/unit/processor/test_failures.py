"""Rejected jobs, bad jobs and outages, told apart on standard and FIFO queues."""

import json
from collections import Counter
from functools import partial
from itertools import pairwise, product

import pytest

from functions.processor.handler import deliver
from sluice import GiveUp, Response, Retry
from sluice.processor import control, status
from sluice.processor.limits.circuit_breaker import MAX_PROBE_DELAY
from sluice.processor.rejections import IDENTICAL_TO_SUSPECT_CREDENTIALS
from tests.support.processor_rig import REFUSED, TIMED_OUT, URL, ProcessorRig
from tests.support.timeline import START

HOUR, DAY = 3600, 86400
STOPPED = "[test] Deliveries have stopped, because every job fails"
RESOLVED = STOPPED.replace("] ", "] Resolved: ")

# The number of FIFO message groups. With none, the queue is a standard one.
on_each_queue = pytest.mark.parametrize(
    "groups", [0, 1, 3], ids=["standard", "1 group", "3 groups"]
)


class Rig(ProcessorRig):
    def __init__(self, groups=0, *, has_worked=True, **options):
        super().__init__(fifo=bool(groups), **options)
        self.groups = groups
        if has_worked:
            self.queue_jobs([0])
            self.play()
            self.api.calls.clear()

    def queue_jobs(self, jobs):
        for job in jobs:
            self.send(job, group=str(job % self.groups) if self.groups else None)

    def down_for(self, seconds, answer):
        until = self.clock.now + seconds
        self.api.answer = lambda call: answer if call.at < until else 200

    def assert_order_is_kept(self):
        for group in range(self.groups):
            jobs = [job for job in self.delivered if job % self.groups == group]
            assert jobs == sorted(jobs)

    @property
    def lettered(self):
        return sorted(int(letter.body) for letter in self.letters)

    @property
    def severities(self):
        return [labels["severity"] for _, _, labels in self.topic.published]


@on_each_queue
@pytest.mark.parametrize(("rejected", "answer"), [(10, 404), (200, 404), (30, 410), (500, 422)])
def test_a_run_of_rejections_costs_one_call_and_one_letter_each(groups, rejected, answer):
    rig = Rig(groups, concurrency=2, rate="1/s")
    rig.api.answer = lambda call: Response(answer, body=b"No") if call.data < rejected else 200
    rig.queue_jobs(range(rejected + 20))
    began = rig.clock.now
    rig.play()
    assert sorted(call.data for call in rig.api.calls) == list(range(rejected + 20))
    assert rig.lettered == list(range(rejected))
    assert rig.api.calls[-1].at - began <= len(rig.api.calls) + 60
    assert rig.severities == ["warning"] * (rejected > 100)


@on_each_queue
def test_a_status_in_outage_statuses_stops_deliveries(groups):
    rig = Rig(groups, outage_statuses="404, 5xx")
    rig.down_for(HOUR, 404)
    rig.queue_jobs(range(30))
    rig.play()
    assert sorted(rig.delivered) == list(range(30))
    assert rig.subjects == [STOPPED, RESOLVED]


@on_each_queue
def test_a_status_that_is_left_out_of_outage_statuses_is_the_jobs_own(groups):
    rig = Rig(groups, outage_statuses="502-504", max_attempts="2")
    rig.api.answer = lambda call: 403 if call.data % 2 else 500
    rig.queue_jobs(range(20))
    rig.play()
    assert len(rig.api.calls) == 30
    assert rig.lettered == list(range(20))
    assert rig.subjects == []


@on_each_queue
@pytest.mark.parametrize("max_attempts", ["1", "8"])
@pytest.mark.parametrize("answer", [503, 500, 401, 403, 301, REFUSED, TIMED_OUT], ids=str)
def test_an_outage_costs_no_job_its_place_and_is_reported_once(groups, answer, max_attempts):
    rig = Rig(groups, concurrency=3, max_attempts=max_attempts)
    rig.down_for(3 * HOUR, answer)
    rig.queue_jobs(range(30))
    rig.play()
    assert sorted(rig.delivered) == list(range(30))
    rig.assert_order_is_kept()
    assert rig.subjects == [STOPPED, RESOLVED]
    assert len(rig.api.calls) - 30 < 3 * HOUR / MAX_PROBE_DELAY + 20
    assert rig.api.calls[-1].at < START + 4 * HOUR


@pytest.mark.parametrize("groups", [0, 1])
def test_an_outage_of_days_costs_no_job(groups):
    rig = Rig(groups)
    rig.down_for(6 * DAY, 503)
    rig.queue_jobs(range(12))
    rig.play()
    assert sorted(rig.delivered) == list(range(12))
    rig.assert_order_is_kept()


@on_each_queue
@pytest.mark.parametrize("gap", [60, 900, 2 * HOUR])
def test_an_outage_costs_a_trickle_of_jobs_nothing(groups, gap):
    rig = Rig(groups)
    rig.down_for(6 * HOUR, 503)
    for job in range(5):
        rig.clock.at(rig.clock.now + gap * job, partial(rig.queue_jobs, [job]))
    for _ in range(10):
        rig.clock.sleep(1)
        rig.play(HOUR)
        rig.clock.sleep(0 if rig.queue.messages else HOUR)
    assert sorted(rig.delivered) == list(range(5))
    assert rig.subjects == [STOPPED, RESOLVED]


@pytest.mark.parametrize("answer", [404, 405, 410])
@pytest.mark.parametrize(
    ("groups", "changed"), [*product([0, 1, 3], [None, "url"]), (0, "auth"), (0, "headers")]
)
def test_a_url_that_has_not_worked_stops_deliveries(groups, answer, changed):
    rig = Rig(groups, has_worked=bool(changed))
    new = {"url": f"{URL}/v2", "auth": "bearer new", "headers": "X-Key: new"}
    rig.parameters.texts |= {changed: new[changed]} if changed else {}
    rig.down_for(HOUR, answer)
    rig.queue_jobs(range(30))
    rig.play()
    assert sorted(rig.delivered) == list(range(30))
    rig.assert_order_is_kept()
    assert rig.subjects == [STOPPED, RESOLVED]


@on_each_queue
def test_a_key_that_has_only_ever_met_400s_stops_deliveries(groups):
    rig = Rig(groups, has_worked=False)
    rig.down_for(HOUR, 400)
    rig.queue_jobs(range(100))
    rig.play()
    assert len(rig.letters) == IDENTICAL_TO_SUSPECT_CREDENTIALS
    assert len(rig.delivered) == 100 - IDENTICAL_TO_SUSPECT_CREDENTIALS
    assert rig.subjects == [STOPPED, RESOLVED]


@on_each_queue
def test_random_failures_are_no_incident(groups):
    rig = Rig(groups, concurrency=2, rate="1/s")
    rig.api.answer = lambda call: 503 if rig.random.random() < 0.3 else 200
    rig.queue_jobs(range(2000))
    rig.play()
    assert len(rig.delivered) >= 1998
    assert rig.subjects == []


@pytest.mark.parametrize("answer", [403, 500, TIMED_OUT], ids=str)
@pytest.mark.parametrize("bad", [1, 4, 12])
def test_bad_jobs_are_dead_lettered_and_stop_no_others(bad, answer):
    rig = Rig(max_attempts="3", rate="1/s")
    rig.api.answer = lambda call: answer if call.data < bad else 200
    rig.queue_jobs(range(60))
    rig.play(2 * HOUR)
    assert sorted(rig.delivered) == list(range(bad, 60))
    assert rig.lettered == list(range(bad))


@pytest.mark.parametrize(
    ("answer", "settings"),
    [(403, {}), (404, {}), (500, {"max_attempts": "1"}), (500, {"retry_statuses": "none"})],
)
def test_a_postponed_letter_costs_no_second_call(answer, settings):
    rig = Rig(has_worked=False, **settings)
    rig.api.script(answer)
    rig.queue_jobs(range(6))
    rig.play()
    assert [call.data for call in rig.api.calls] == list(range(6))
    [cause] = rig.causes
    assert cause["status"] == answer
    assert cause["attempts"] == 1


@pytest.mark.parametrize("jobs", [1, 4])
@pytest.mark.parametrize(("answer", "attempts"), [(500, 8), (403, 1)])
def test_a_few_bad_jobs_in_an_empty_queue_spend_their_attempts(jobs, answer, attempts):
    rig = Rig()
    rig.api.answer = lambda call: answer
    rig.queue_jobs(range(jobs))
    rig.play()
    assert len(rig.api.calls) == attempts * jobs
    assert rig.lettered == list(range(jobs))
    assert rig.subjects == []


def test_rejected_probes_do_not_delay_the_end_of_an_outage():
    rig = Rig(1)
    rig.api.answer = lambda call: 503 if call.at < START + HOUR else 404 if call.data < 8 else 200
    rig.queue_jobs(range(10))
    rig.play()
    first_rejection = next(call.at for call in rig.api.calls if call.status == 404)
    assert rig.api.calls[-1].at - first_rejection < 5
    assert rig.delivered == [8, 9]


@on_each_queue
@pytest.mark.parametrize("takes", [0.1, 30])
def test_without_retry_on_timeout_only_the_probes_are_letters(groups, takes):
    rig = Rig(groups, retry_on_timeout="false")
    rig.api.takes = takes
    rig.down_for(600, TIMED_OUT)
    rig.queue_jobs(range(100))
    rig.play()
    assert sorted(call.data for call in rig.api.calls) == list(range(100))
    assert len(rig.letters) < 20


def blocked_group(**settings):
    rig = Rig(1, **settings)
    rig.api.answer = lambda call: TIMED_OUT if call.data == 0 else 200
    rig.queue_jobs(range(4))
    return rig


def test_a_job_that_always_times_out_holds_its_group_until_skip_after():
    rig = blocked_group(skip_after="6h")
    rig.play(6 * HOUR - 60)
    assert rig.delivered == []
    assert rig.subjects == [STOPPED]
    assert "`sluice skip`" in rig.topic.published[0][1]
    rig.play(1900)
    assert rig.delivered == [1, 2, 3]
    assert [cause["code"] for cause in rig.causes] == ["skipped"]
    assert rig.subjects == [STOPPED, RESOLVED]


@pytest.mark.parametrize("answer", [503, Response(503, {"retry-after": "60"})], ids=str)
def test_skip_after_does_not_apply_while_several_groups_fail(answer):
    rig = Rig(5, skip_after="1h")
    rig.down_for(6 * HOUR, answer)
    rig.queue_jobs(range(30))
    rig.play()
    assert rig.letters == []


@pytest.mark.parametrize("answer", [TIMED_OUT, Response(429, {"retry-after": "60"})], ids=str)
def test_an_operator_can_skip_the_job_that_holds_its_group(answer):
    rig = blocked_group()
    rig.api.answer = lambda call: answer if call.data == 0 else 200
    rig.play(2 * HOUR)
    job = status.read(rig.store, rig.clock.now).blocking_job
    assert job.message_id == "jobs.fifo-1"
    control.skip(rig.store, job.message_id)
    assert status.read(rig.store, rig.clock.now).blocking_job.will_be_skipped
    rig.play(1900)
    assert rig.delivered == [1, 2, 3]
    assert rig.lettered == [0]
    assert status.read(rig.store, rig.clock.now).blocking_job is None


@pytest.mark.parametrize(
    ("answer", "rate"), [(503, "1/3h"), (Response(500, {"retry-after": "7200"}), "1/s")], ids=str
)
def test_long_gaps_between_probes_do_not_end_an_outage(answer, rate):
    rig = Rig(rate=rate)
    rig.down_for(3 * DAY, answer)
    rig.queue_jobs(range(10))
    rig.play()
    *notice_and_daily_reminders, last = rig.subjects
    assert set(notice_and_daily_reminders) == {STOPPED}
    assert len(notice_and_daily_reminders) <= 3
    assert last == RESOLVED
    assert rig.letters == []


@on_each_queue
def test_an_outage_that_returns_after_one_success_costs_no_job(groups):
    def answer(call):
        is_up = call.at > START + 6 * HOUR or (call.at > START + HOUR and not rig.delivered)
        return 200 if is_up else 503

    rig = Rig(groups)
    rig.api.answer = answer
    rig.queue_jobs(range(20))
    rig.play()
    assert sorted(rig.delivered) == list(range(20))
    assert rig.subjects == [STOPPED, RESOLVED] * 2


def test_jobs_that_failed_by_chance_before_an_outage_survive_it():
    def answer(call):
        is_down = len(rig.api.calls) > 100 and call.at < START + 2 * HOUR
        return 503 if is_down or rig.random.random() < 0.3 else 200

    rig = Rig()
    rig.api.answer = answer
    rig.queue_jobs(range(100))
    rig.play(2 * HOUR)
    assert rig.letters == []
    assert rig.subjects == [STOPPED]


def test_a_new_key_does_not_let_one_missing_record_block_a_fifo_group():
    rig = Rig(1)
    rig.parameters.texts["auth"] = "bearer new"
    rig.api.script(404)
    rig.queue_jobs(range(3))
    rig.play(60)
    assert rig.delivered == [1, 2]


@on_each_queue
def test_rejections_that_differ_stop_nothing_even_if_the_url_has_not_worked(groups):
    rig = Rig(groups, has_worked=False)
    rig.api.answer = lambda call: Response(422, body=call.body) if call.data < 60 else 200
    rig.queue_jobs(range(80))
    rig.play(60)
    assert rig.lettered == list(range(60))
    assert len(rig.delivered) == 20


def test_a_job_that_succeeded_after_its_letter_was_postponed_gets_no_letter():
    rig = Rig(1)
    rig.api.script(403)
    rig.queue_jobs([1, 2])
    rig.invoke()
    rig.clock.sleep(60)
    rig.queue.delete = lambda receipts: None  # As if the function were killed at its end.
    rig.invoke()
    del rig.queue.delete
    rig.play()
    assert rig.delivered == [1, 2]
    assert rig.letters == []


def test_a_401_counts_even_if_there_is_no_time_to_renew_the_token():
    auth = {"token_url": "https://login.example/", "client_id": "a", "client_secret": "b"}
    token = Response(200, body=b'{"access_token": "abcd"}')
    rig = Rig(has_worked=False, auth=json.dumps(auth), rate="1/min", concurrency=2)
    rig.api.answer = lambda call: 401 if call.url == URL else token
    rig.queue_jobs(range(100))
    rig.play(2 * HOUR)
    assert rig.subjects == [STOPPED]


def test_a_job_that_makes_no_call_does_not_end_an_outage():
    rig = Rig(max_attempts="3")
    rig.deliver = lambda job, api: job.data == "skip" or deliver(job, api)
    rig.down_for(2 * HOUR, 503)
    rig.queue_jobs(range(30))
    for minute in range(1, 120, 5):
        rig.clock.at(START + 60 * minute, lambda: rig.send('"skip"'))
    rig.play()
    assert len(rig.delivered) == 30
    assert rig.subjects == [STOPPED, RESOLVED]


def test_own_logic_that_never_calls_can_have_an_outage_and_keeps_its_waits():
    def unready(job, api):
        runs.append((job.data, rig.clock.now))
        if rig.clock.now < START + HOUR:
            raise Retry("Not yet", after=600)

    rig, runs = ProcessorRig(max_attempts="2"), []
    rig.deliver = unready
    rig.send(*range(20))
    rig.play(3 * HOUR)
    assert rig.queue.messages == {}
    assert rig.letters == []
    for job in range(20):
        times = [at for each, at in runs if each == job]
        assert all(later - earlier >= 600 for earlier, later in pairwise(times))


@pytest.mark.parametrize("failure", [partial(Retry, likeness=""), GiveUp])
def test_own_logic_can_say_that_a_failure_is_the_jobs_own(failure):
    def fail(job, api):
        raise failure("No")

    rig = Rig(1, max_attempts="2")
    rig.deliver = fail
    rig.queue_jobs(range(10))
    rig.play(HOUR)
    assert rig.lettered == list(range(10))
    assert rig.subjects == []


@pytest.mark.parametrize(("error", "letters"), [(ValueError, 10), (ConnectionError, 0)])
def test_after_a_call_with_its_own_client_a_bug_spends_attempts_and_an_outage_does_not(
    error, letters
):
    def with_an_sdk(job, api):
        api.wait_turn()
        calls[job.data] += 1
        raise error

    rig, calls = ProcessorRig(max_attempts="3"), Counter()
    rig.deliver = with_an_sdk
    rig.send(*range(10))
    rig.play(2 * HOUR)
    assert len(rig.letters) == letters
    assert (max(calls.values()) == 3) == (error is ValueError)
