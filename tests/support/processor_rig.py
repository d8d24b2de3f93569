"""The real processor, wired to fakes, behind a model of Lambda's mapping."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from functions.processor.handler import deliver
from sluice import Response
from sluice.incidents import Incidents
from sluice.letters import LABEL, DeadLetters
from sluice.notices import Admins
from sluice.ports import Outgoing
from sluice.processor.api.exchange import NoAnswer
from sluice.processor.ports import Inbox, Ports
from sluice.processor.run import run
from sluice.processor.uploads import control
from sluice.processor.uploads.state import Reports
from tests.support import fakes
from tests.support.job_queue import JobQueue
from tests.support.rig import Intercepted, Killed, killing_at
from tests.support.samples import BUCKET, eventbridge_event
from tests.support.template import RESOURCES
from tests.support.timeline import Timeline

TIMEOUT = RESOURCES["Processor"]["Properties"]["Timeout"]
QUEUE = RESOURCES["JobQueue"]["Properties"]
URL = "https://api.example/jobs"
TIMED_OUT = NoAnswer("No answer.", timed_out=True, may_have_arrived=True)
REFUSED = NoAnswer("Refused.", timed_out=False, may_have_arrived=False)


@dataclass
class Call:
    at: float
    method: str
    url: str
    headers: dict
    body: bytes
    others_in_flight: int
    status: int = 0

    @property
    def data(self):
        return json.loads(self.body)


def undisturbed(name, call):
    return call()


class FakeApi:
    def __init__(self, clock):
        self._clock, self._in_flight = clock, 0
        self.calls, self.takes = [], 0.1
        self.answer = lambda call: 200
        """Returns a status, a Response, or a NoAnswer to raise."""

    def script(self, *answers):
        """Then 200."""
        remaining = iter(answers)
        self.answer = lambda call: next(remaining, 200)

    def send(self, request, timeout):
        body = request.body or b""
        body = body if isinstance(body, bytes) else b"".join(body)
        now = self._clock.time()
        call = Call(now, request.method, request.url, request.headers, body, self._in_flight)
        self.calls.append(call)
        answer = self.answer(call)
        self._in_flight += 1
        self._clock.sleep(min(self.takes, timeout))
        self._in_flight -= 1
        if isinstance(answer, NoAnswer):
            raise answer
        response = Response(answer) if isinstance(answer, int) else answer
        call.status = response.status
        body, limit = response.body, request.answer_limit
        is_whole = response.is_whole and len(body) <= limit
        return Response(response.status, response.headers, body[:limit], is_whole, limit)

    def accepted(self):
        return [call for call in self.calls if 200 <= call.status < 300]


class ProcessorRig:
    def __init__(self, *, concurrency=1, fifo=False, inbox=None, seed=0, **settings):
        self.clock, self.random = Timeline(), Random(seed)
        self.parameters = fakes.FakeParameters(**{"url": URL, "rate": "100/s"} | settings)
        self.parameters.prefix = "/sluice/test/processor"
        self.queue = JobQueue(
            self.clock,
            "jobs.fifo" if fifo else "jobs",
            retention=QUEUE["MessageRetentionPeriod"],
            max_receives=QUEUE["RedrivePolicy"]["maxReceiveCount"],
        )
        self.dead_letters, self.archive = JobQueue(self.clock, "dlq"), fakes.FakeBucket("archive")
        self.store, self.claims = fakes.FakeStore(), fakes.FakeClaims(self.clock)
        self.upload_table = fakes.FakeStore()
        self.reports = Reports(self.upload_table)
        self.objects, self.topic = fakes.FakeObjects(), fakes.FakeTopic()
        self.api, self.deliver = FakeApi(self.clock), deliver
        self.concurrency, self.inbox = concurrency, inbox or Inbox()
        self.metrics, self.kills = [], 0
        self.around = lambda: undisturbed
        """Makes an interceptor for each invocation."""
        self._tokens, self._custom_secrets, self._uploads, self._instances = {}, set(), 0, 0

    def ports(self):
        around = self.around()

        def port(fake):
            return Intercepted(fake, around)

        return Ports(
            self.clock,
            self.random.random,
            parameters=self.parameters,
            queue=port(self.queue),
            dead_letters=DeadLetters(port(self.dead_letters), port(self.archive), "processor"),
            store=port(self.store),
            claims=port(self.claims),
            incidents=Incidents(port(self.store), Admins(port(self.topic), "test"), self.clock),
            objects=port(self.objects),
            http=port(self.api),
            measure=lambda name, unit, value: self.metrics.append((name, value)),
            inbox=self.inbox,
            concurrency=self.concurrency,
            uploads=port(self.upload_table),
            archive=port(self.archive),
            tokens=self._tokens,
            custom_secrets=self._custom_secrets,
        )

    def send(self, *jobs, group=None, attributes=None):
        for job in jobs:
            body = job if isinstance(job, str) else json.dumps(job)
            repeat_id = str(len(self.queue.history)) if group else None
            self.queue.send_many([Outgoing(body, attributes or {}, group, repeat_id)])

    def upload(self, key, content, *, versioned=True, content_type="text/plain"):
        """Returns its event, which is not sent."""
        self._uploads += 1
        version = f"v{self._uploads}" if versioned else None
        self.objects.put(BUCKET, key, version, content, content_type)
        return eventbridge_event(key, hashlib.md5(content).hexdigest(), self._uploads, version)

    def kill_once_at(self, number, *, after):
        interceptors = iter([killing_at(number, after=after)])
        self.around = lambda: next(interceptors, undisturbed)

    def invoke(self):
        """Runs one batch, and returns whether the queue had one."""
        if not (batch := self.queue.receive(wait=0, visibility_timeout=QUEUE["VisibilityTimeout"])):
            return False
        deadline = self.clock.now + TIMEOUT
        self.kills += 1
        with suppress(Killed):
            kept = run(self.ports(), self.deliver, batch, deadline)
            assert self.clock.now <= deadline, "The function timed out"
            self.kills -= 1
            self.queue.delete([each.receipt for each in batch if each.id not in kept])
        return True

    def play(self, seconds=13 * 86400, instances=None):
        """Run the mapping until the queue is empty, or for this long."""
        stop_at = self.clock.now + seconds

        def poll():
            while self.queue.messages and self.clock.now < stop_at:
                if self.invoke():
                    self.clock.sleep(0.02)
                else:
                    due = self.queue.next_visible_at() or 0
                    self.clock.sleep(min(max(due - self.clock.now, 0.2), 20))
            self._instances -= 1

        self._instances = instances or max(self.concurrency, 2)
        for _ in range(self._instances):
            self.clock.spawn(self.clock.now, poll)
        while self._instances:
            self.clock.sleep(1)

    def report(self, key=None):
        """Of the latest upload of this key, or of any key."""
        return self.reports.of_key(key)[0] if key else next(self.reports.newest_first())

    def pause(self, key=None):
        control.pause(self.reports, self.report(key))

    def resume(self, key=None):
        control.resume(self.reports, self.queue, self.report(key), self.clock.now)

    def cancel(self, key=None):
        control.cancel(self.reports, self.queue, self.report(key), self.clock.now)

    @property
    def delivered(self):
        return [call.data for call in self.api.accepted()]

    @property
    def bodies(self):
        return [call.body for call in self.api.accepted()]

    @property
    def letters(self):
        return [each.sent for each in self.dead_letters.history]

    @property
    def causes(self):
        return [json.loads(letter.attributes[LABEL].value)["cause"] for letter in self.letters]

    @property
    def subjects(self):
        return [subject for subject, _, _ in self.topic.published]


def answer(status, body="", **headers):
    text = body if isinstance(body, str) else json.dumps(body)
    return Response(status, {n.replace("_", "-"): v for n, v in headers.items()}, text.encode())


def played(*jobs, answers=(), **settings):
    rig = ProcessorRig(**settings)
    rig.api.script(*answers)
    rig.send(*jobs)
    rig.play()
    assert not rig.queue.messages
    return rig


def posting(count):
    """A `deliver` that makes this many requests."""
    return lambda job, api: [api.request("POST", json=[job.data, step]) for step in range(count)]
