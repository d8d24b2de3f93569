"""The real watchdog and scaler, wired to fakes."""

from sluice.incidents import Incidents
from sluice.notices import Admins
from sluice.ports import CallFailed, Depth, GroupSize
from sluice.scaler import run as scaler
from sluice.watchdog import run as watchdog
from tests.support import fakes
from tests.support.samples import queue_arn
from tests.support.timeline import Timeline

STEPS = "0:1, 10000:4, 20000:8, 30000:12"


class FakeGroup:
    name = "workers"

    def __init__(self, desired=1, minimum=0, maximum=20):
        self.desired, self.minimum, self.maximum = desired, minimum, maximum

    def size(self):
        return GroupSize(self.desired, self.minimum, self.maximum)

    def resize(self, workers):
        assert self.minimum <= workers <= self.maximum
        self.desired = workers


class FleetRig:
    def __init__(self, group=None, clock=None, **settings):
        self.clock, self.store, self.topic = (
            clock or Timeline(),
            fakes.FakeStore(),
            fakes.FakeTopic(),
        )
        self.parameters, self.group = fakes.FakeParameters(**settings), group or FakeGroup()
        self.incidents = Incidents(self.store, Admins(self.topic, "test"), self.clock)
        self.depth = Depth(0, 0)
        """Set it to None to make the queue unreadable."""
        self.metric = lambda queue, name, start, end: 0
        self.is_held_back = lambda queue, is_empty: False
        self.call_interval = lambda queue: 0.0
        self.job_queue, self.open_uploads = "", tuple

    def scale(self):
        shared = self.clock, self.parameters, self.store, self.incidents
        return scaler.run(scaler.Ports(*shared, self._read, self.group))

    def watch(self):
        shared = self.clock, self.parameters, self.store, self.incidents, (queue_arn("orders"),)
        consumer = self.is_held_back, self.call_interval, self.job_queue, self.open_uploads
        return watchdog.run(watchdog.Ports(*shared, self._read, self.metric, *consumer))

    @property
    def titles(self):
        return [text.splitlines()[0] for _, text, _ in self.topic.published]

    def _read(self, *_):
        if self.depth is None:
            raise CallFailed("The queue cannot be read")
        return self.depth
