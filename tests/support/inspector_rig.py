"""The real inspector, wired to fakes."""

from sluice import arns
from sluice.incidents import Incidents
from sluice.inspector import status
from sluice.inspector.ports import Ports
from sluice.inspector.run import run
from sluice.inspector.scope import Scope
from sluice.notices import Admins
from sluice.ports import CallFailed, DlqUse
from tests.support import fakes
from tests.support.fake_logs import FakeLogs
from tests.support.job_queue import JobQueue
from tests.support.processor_rig import undisturbed
from tests.support.rig import Intercepted
from tests.support.samples import destination_letter, function_arn, queue_arn
from tests.support.template import RESOURCES
from tests.support.timeline import Timeline

TIMEOUT = RESOURCES["Inspector"]["Properties"]["Timeout"]


class FakeTargets:
    def __init__(self, queues, around, invoked):
        self._queues, self._around, self._invoked = queues, around, invoked

    def queue(self, arn, batch_size=10):
        if arn not in self._queues:
            raise CallFailed(f"Could not find the queue {arn}", "QueueDoesNotExist")
        return Intercepted(self._queues[arn], self._around)

    def invoke(self, arn, payload):
        payload.encode()  # As the adapter must.
        self._around("invoke", lambda: self._invoked.append((arn, payload)))


class FakeAccount:
    def __init__(self, queues):
        self._queues, self.uses, self.work = queues, [], set()
        self.denied, self.places_read = set(), []

    def queues(self, prefix=""):
        self._check("queues")
        return [arn for arn in self._queues if arns.name_of(arn).startswith(prefix)]

    def dlq_uses(self, place):
        self._check(place)
        self.places_read.append(place)
        yield from (each for each in self.uses if each.place == place)
        yield None

    def work_queues(self, among):
        self._check("work_queues")
        return self.work.intersection(among)

    def _check(self, name):
        if name in self.denied:
            raise CallFailed(f"Could not read {name}: not authorized", "AccessDenied")


class InspectorRig:
    def __init__(self, *, fifo=False, sampled=False, processor=None, **settings):
        """`processor`: a ProcessorRig, whose letters it collects."""
        self.clock, suffix = processor.clock if processor else Timeline(), ".fifo" * fifo
        self.dlq_arn, self.source_arn = queue_arn(f"dlq{suffix}"), queue_arn(f"orders{suffix}")
        self.dlq = processor.dead_letters if processor else JobQueue(self.clock, f"dlq{suffix}")
        self.source = JobQueue(self.clock, f"orders{suffix}")
        self.queues = {self.dlq_arn: self.dlq, self.source_arn: self.source}
        own = queue_arn(processor.queue.url.rpartition("/")[2] if processor else "jobs")
        self.queues[own] = processor.queue if processor else JobQueue(self.clock)
        self.scope = Scope(
            collected=() if sampled else (self.dlq_arn,),
            sampled=(self.dlq_arn,) if sampled else (),
            own_targets=(own, function_arn("notifier")),
            other_targets=(self.source_arn, function_arn("resize")),
            notifier=function_arn("notifier"),
        )
        self.parameters = fakes.FakeParameters(**settings)
        self.parameters.prefix = "/sluice/test/inspector"
        self.index, self.topic, self.invoked = fakes.FakeStore(), fakes.FakeTopic(), []
        self.archive = processor.archive if processor else fakes.FakeBucket("archive")
        self.account, self.logs = FakeAccount(self.queues), FakeLogs()

    def add_queue(self, name, *bodies, named_by=None):
        """`named_by` is a place that names it as a dead-letter queue."""
        queue = self.queues[queue_arn(name)] = JobQueue(self.clock, name)
        if named_by:
            self.account.uses.append(DlqUse(queue_arn(name), named_by, self.source_arn))
        for body in bodies:
            queue.put(body)
        return queue

    def ports(self, around=undisturbed):
        index = Intercepted(self.index, around)
        return Ports(
            clock=self.clock,
            parameters=self.parameters,
            index=index,
            archive=Intercepted(self.archive, around),
            targets=FakeTargets(self.queues, around, self.invoked),
            incidents=Incidents(index, Admins(Intercepted(self.topic, around), "test"), self.clock),
            scope=self.scope,
            account=self.account,
            logs=self.logs,
        )

    def round(self, *around, after=60):
        self.clock.sleep(after)
        return run(self.ports(*around), self.clock.now + TIMEOUT)

    def redrive(self, body, attributes=None, group=None):
        self.dlq.put(body, attributes, group, DeadLetterQueueSourceArn=self.source_arn)

    def fail(self, *errors, **options):
        for error in errors:
            self.dlq.put(destination_letter(error, **options))

    def consume_and_fail(self):
        """Each message comes back to the dead-letter queue with a new id."""
        while messages := self.source.receive(wait=0, visibility_timeout=60):
            for each in messages:
                self.redrive(each.body, each.attributes, each.group)
            self.source.delete([each.receipt for each in messages])

    @property
    def groups(self):
        return [group for group in status.read(self.index).all_groups if group.count]

    @property
    def counts(self):
        return [group.count for group in self.groups]

    @property
    def returned(self):
        return [each.sent for each in self.source.history]

    @property
    def titles(self):
        return [text.partition("\n")[0] for text in self.notices]

    @property
    def notices(self):
        return [text for _, text, _ in self.topic.published]


DAY = 86400


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def refusing(refused):
    def around(name, call):
        if name == refused:
            raise CallFailed("no")
        return call()

    return around
