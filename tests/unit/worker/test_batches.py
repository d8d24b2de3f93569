"""Several workers on a virtual clock. Waiting in a batch must cost a job nothing."""

from collections import Counter, defaultdict
from contextlib import suppress
from random import Random
from types import SimpleNamespace

import pytest

from sluice import GiveUp, Retry
from sluice.letters import DeadLetters, label_of
from sluice.ports import Attribute, CallFailed, Outgoing
from sluice.worker import heartbeat, run
from sluice.worker.ports import Ports
from sluice.worker.requeue import ORIGINAL
from tests.support.fakes import FakeClaims
from tests.support.job_queue import JobQueue
from tests.support.rig import Intercepted, Killed
from tests.support.timeline import Timeline

VISIBILITY = 30


class Stop:
    def __init__(self, clock):
        self._clock, self._is_set = clock, False

    def set(self):
        self._is_set = True

    def is_set(self):
        return self._is_set

    def wait(self, seconds):
        self._clock.sleep(seconds)
        return self._is_set


@pytest.fixture(autouse=True)
def heartbeat_on_the_virtual_clock(monkeypatch):
    def start(self):
        def beat():
            if not self._stopped.is_set():
                self.beat()
                clock.at(clock.now + 1, beat)

        clock = self._clock
        clock.at(clock.now + 1, beat)
        self._thread = SimpleNamespace(join=lambda: None)
        return self

    monkeypatch.setattr(heartbeat.Heartbeat, "__enter__", start)


class Fleet:
    def __init__(self, max_receives=3, name="jobs", max_attempts=8):
        self.clock = Timeline()
        self.queue = JobQueue(self.clock, name, max_receives=max_receives)
        self.dlq = JobQueue(self.clock, "dlq")
        self.policy = run.Policy(min(max_attempts, max_receives), 1)
        self.runs, self.calls, self.refused = defaultdict(list), Counter(), {}
        self.claims = None

    def send(self, bodies, attributes=None):
        self.queue.send_many([Outgoing(str(body), attributes or {}, "g") for body in bodies])

    def worker(self, function, is_dead=lambda: False):
        def around(name, call):
            self.calls[name] += 1
            if is_dead():
                return []
            if name in self.refused:
                raise CallFailed("Refused", self.refused[name])
            return call()

        def poll(wait, visibility_timeout, most):
            self.calls["poll"] += 1
            if not (messages := self._receive(visibility_timeout, most)):
                self.clock.sleep(wait)
                messages = self._receive(visibility_timeout, most)
            return messages

        def noted(job):
            self.runs[job.body.decode()].append(job)
            function(job)

        def work():
            with suppress(Killed, KeyboardInterrupt):
                run.run(ports, self.policy, noted, stop)

        queue, stop = Intercepted(self.queue, around), Stop(self.clock)
        letters = DeadLetters(self.dlq, None, "worker")
        ports = Ports(self.clock, lambda: 0.5, queue, poll, VISIBILITY, letters, self.claims)
        self.clock.spawn(self.clock.now, work)
        return stop

    def drain(self):
        give_up_at = self.clock.now + 86400
        while self.queue.messages and self.clock.now < give_up_at:
            self.clock.sleep(10)
        assert self.queue.messages == {}
        assert self.queue.redriven == []

    def attempts(self):
        return {body: [job.attempt for job in jobs] for body, jobs in self.runs.items()}

    def _receive(self, visibility_timeout, most):
        """JobQueue returns up to ten messages, so this undoes the receives of the extra ones."""
        messages = self.queue.receive(wait=0, visibility_timeout=visibility_timeout)
        self.queue.release([each.receipt for each in messages[most:]])
        for each in messages[most:]:
            self.queue.messages[each.id].receives -= 1
        return messages[:most]

    def taking(self, **seconds):
        return lambda job: self.clock.sleep(seconds.get(job.body.decode(), 0.01))


@pytest.mark.parametrize(("max_receives", "jobs"), [(3, 5000), (1, 200), (2, 200), (1000, 200)])
def test_healthy_jobs_of_which_a_tenth_are_slow_each_run_once(max_receives, jobs):
    fleet, random = Fleet(max_receives), Random(1)
    seconds = {f"j{number}": 7 for number in random.sample(range(jobs), jobs // 10)}
    fleet.send(f"j{number}" for number in range(jobs))
    for _ in range(4):
        fleet.worker(fleet.taking(**seconds))
    fleet.drain()
    assert fleet.attempts() == {f"j{number}": [1] for number in range(jobs)}


def test_short_jobs_cost_one_receive_and_one_delete_for_ten():
    fleet = Fleet()
    fleet.send(range(1000))
    stop = fleet.worker(lambda job: len(fleet.runs) == 1000 and stop.set())
    fleet.drain()
    assert fleet.calls["poll"] == 101
    assert fleet.calls["delete"] == 101
    assert fleet.calls["send_many"] == 0


@pytest.mark.parametrize("max_receives", [3, 1000])
def test_a_job_that_was_requeued_keeps_its_key_attributes_age_and_attempts(max_receives):
    def function(job):
        fleet.taking(slow=600)(job)
        if job.body == b"failing":
            raise Retry("Not yet")

    fleet = Fleet(max_receives, max_attempts=3)
    fleet.send(["short", "slow", "failing"], attributes := {"a": Attribute("Binary", b"\xff")})
    first = fleet.queue.history[2]
    fleet.worker(function)
    fleet.clock.sleep(1)
    fleet.worker(function)
    fleet.clock.sleep(60)
    assert [(job.attempt, job.key, job.attributes) for job in fleet.runs["failing"]] == [
        (attempt, first.id, {"a": b"\xff"}) for attempt in (1, 2, 3)
    ]
    [letter] = fleet.dlq.receive(wait=0, visibility_timeout=1)
    label = label_of(letter)
    assert label.message_id == first.id
    assert label.sent_at == first.sent_at
    assert label.cause.attempts == 3
    assert letter.attributes.keys() == {*attributes, "sluice.letter"}
    assert fleet.queue.history[3].sent.group == "g"


@pytest.mark.parametrize(
    ("code", "is_interrupted"), [(None, False), (None, True), ("AccessDenied", False)]
)
def test_workers_that_are_stopped_again_and_again_lose_no_job(code, is_interrupted):
    def stopped_at_its_second_job():
        def function(job):
            if next(turns, "stop") == "stop":
                stop.set()
                if is_interrupted:
                    raise KeyboardInterrupt

        turns = iter([1])
        stop = fleet.worker(function)

    fleet = Fleet()
    fleet.refused = {"send_many": code} if code else {}
    fleet.send(range(12))
    for _ in range(30):
        stopped_at_its_second_job()
        fleet.clock.sleep(1)
    assert [attempts[0] for attempts in fleet.attempts().values()] == [1] * 12


@pytest.mark.parametrize("name", ["jobs", "jobs.fifo"])
def test_a_job_that_arrives_as_the_worker_stops_keeps_its_only_receive(name):
    fleet = Fleet(1, name)
    stop = fleet.worker(fleet.taking())
    fleet.clock.sleep(1)
    stop.set()
    fleet.send(["late"])
    fleet.clock.sleep(10)
    fleet.worker(fleet.taking())
    fleet.drain()
    assert fleet.attempts() == {"late": [1]}


def test_a_worker_that_may_not_send_runs_what_it_took_and_then_takes_one_at_a_time(caplog):
    def function(job):
        fleet.taking(slow=90)(job)
        if len(fleet.runs) == 102:
            stop.set()

    fleet = Fleet()
    fleet.refused["send_many"] = "AccessDenied"
    fleet.send(["short"])
    fleet.clock.at(fleet.clock.now + 0.005, lambda: fleet.send(["slow", *range(100)]))
    stop = fleet.worker(function)
    fleet.drain()
    assert list(fleet.attempts().values()) == [[1]] * 102
    assert fleet.calls["send_many"] == 1
    assert fleet.calls["poll"] == 2 + 91
    assert "one job at a time" in caplog.text


@pytest.mark.parametrize(("code", "copies"), [("InvalidParameterValue", 7), ("Throttled", 3)])
def test_a_copy_that_is_refused_makes_no_job_run_twice(code, copies):
    def send_all_but_one(messages):
        send_many([each for each in messages if each.body != "3"])
        if any(each.body == "3" for each in messages):
            raise CallFailed("Refused", code)

    fleet = Fleet()
    fleet.send(["short", "slow", *range(8)])
    send_many, fleet.queue.send_many = fleet.queue.send_many, send_all_but_one
    fleet.worker(fleet.taking(slow=20))
    fleet.drain()
    assert list(fleet.attempts().values()) == [[1]] * 10
    assert len(fleet.queue.history) == 10 + copies


def test_a_job_with_no_room_for_the_attribute_waits_for_its_turn():
    fleet = Fleet()
    fleet.send(["short", "slow"])
    fleet.send(["full"], {name: Attribute("String", name) for name in "abcdefghij"})
    fleet.worker(fleet.taking(slow=90))
    fleet.clock.sleep(1)
    fleet.worker(fleet.taking())
    fleet.drain()
    assert fleet.attempts()["full"] == [1]
    assert len(fleet.queue.history) == 3


def test_a_job_that_kills_its_workers_does_not_take_its_batch_with_it():
    def start():
        def function(job):
            if job.body == b"killer":
                deaths.append(job)
                raise Killed

        deaths = []
        fleet.worker(function, lambda: bool(deaths))

    fleet = Fleet()
    fleet.send(["first", "killer", *range(9)])
    start()
    for number in range(3):
        fleet.clock.sleep(VISIBILITY - 2)
        fleet.send([f"warm-up {number}"])
        start()
        fleet.clock.sleep(5)
    fleet.clock.sleep(100)
    assert [each.sent.body for each in fleet.queue.redriven] == ["killer"]
    assert {str(number) for number in range(9)} <= fleet.runs.keys()


def test_a_job_waits_out_a_failing_idempotency_table_in_place():
    def around(name, call):
        if fleet.clock.now < back_at:
            raise CallFailed("The table is down")
        return call()

    fleet = Fleet()
    back_at = fleet.clock.now + 600
    fleet.claims = Intercepted(FakeClaims(fleet.clock), around)
    fleet.send(["a"])
    fleet.worker(fleet.taking())
    fleet.drain()
    assert fleet.attempts() == {"a": [1]}


def test_a_stop_while_a_job_waits_for_its_claim_costs_it_no_attempt():
    fleet = Fleet(1)
    fleet.claims = FakeClaims(fleet.clock)
    fleet.send(["a"])
    fleet.claims.claim("jobs/jobs-0", 60)
    stop = fleet.worker(fleet.taking())
    fleet.clock.sleep(10)
    stop.set()
    fleet.worker(fleet.taking())
    fleet.drain()
    assert fleet.attempts() == {"a": [1]}


@pytest.mark.parametrize(
    "text",
    [
        "junk",
        '{"format":1,"message_id":"m","sent_at":1,"attempts":-5}',
        '{"format":1,"message_id":"m\\n","sent_at":1,"attempts":0}',
        '{"format":1,"message_id":"m","sent_at":NaN,"attempts":0}',
    ],
)
def test_an_invalid_requeue_attribute_is_passed_on_as_the_senders_own(text):
    fleet = Fleet()
    fleet.send(["a"], {ORIGINAL: Attribute("String", text)})
    fleet.worker(fleet.taking())
    fleet.drain()
    [job] = fleet.runs["a"]
    assert job.key == "jobs-0"
    assert job.attempt == 1
    assert job.attributes == {ORIGINAL: text}


@pytest.mark.parametrize("first", [KeyboardInterrupt, GiveUp])
def test_a_clean_up_that_fails_does_not_hide_what_the_job_raised(first):
    def function(job):
        fleet.queue.release = fleet.claims.abandon = lambda _: 1 / 0
        if first is GiveUp:
            del fleet.queue.release
        raise first

    fleet = Fleet()
    fleet.claims = FakeClaims(fleet.clock)
    fleet.send(["a"])
    fleet.worker(function)
    fleet.clock.sleep(1)
    assert len(fleet.runs["a"]) == 1
    assert len(fleet.dlq.history) == (first is GiveUp)
