"""The real invalidator, wired to fakes."""

from sluice.incidents import Incidents
from sluice.invalidator.ports import Ports
from sluice.invalidator.run import run, run_flush
from sluice.letters import DeadLetters
from sluice.notices import Admins
from sluice.ports import CallFailed
from tests.support import fakes
from tests.support.oracle import Coverage, urls_of
from tests.support.samples import distribution_config, origin, s3_event
from tests.support.timeline import Timeline

TIMEOUT = 900
EMOJI = "\N{GRINNING FACE}"


class Killed(BaseException):
    """Nothing that the invocation tries from here on has any effect."""


class Intercepted:
    """Passes each call to a port through `around(name, call)`."""

    def __init__(self, port, around):
        self._port, self._around = port, around

    def __getattr__(self, name):
        member = getattr(self._port, name)
        if not callable(member):
            return member
        return lambda *args, **options: self._around(name, lambda: member(*args, **options))


class Rig:
    def __init__(self, distributions=("E1",), **settings):
        self.clock = Timeline()
        self.parameters = fakes.FakeParameters(**settings)
        self.queue, self.dead_letters = fakes.FakeQueue(self.clock), fakes.FakeQueue(self.clock)
        self.store, self.topic = fakes.FakeStore(), fakes.FakeTopic()
        self.bucket, self.archive = fakes.FakeBucket(), fakes.FakeBucket("archive")
        self.cdn = fakes.FakeCdn(self.clock, distributions)
        self.distributions = tuple(distributions)
        self.metrics, self.changed_at = [], {}
        self.created_at, self.own_function = self.clock.now - 365 * 86400, ""
        self._writes = 0

    def ports(self, around=lambda name, call: call()):
        def port(fake):
            return Intercepted(fake, around)

        return Ports(
            clock=self.clock,
            parameters=port(self.parameters),
            queue=port(self.queue),
            dead_letters=DeadLetters(port(self.dead_letters), port(self.archive), "invalidator"),
            store=port(self.store),
            incidents=Incidents(port(self.store), Admins(port(self.topic), "test"), self.clock),
            bucket=port(self.bucket),
            cdn=port(self.cdn),
            measure=lambda name, unit, value: self.metrics.append((name, value)),
            distribution_ids=self.distributions,
            own_function=self.own_function,
            queue_created_at=lambda: self.created_at,
        )

    def wake(self, *around):
        return run(self.ports(*around), self.clock.now + TIMEOUT)

    def flush(self, *around):
        return run_flush(self.ports(*around), self.clock.now + TIMEOUT)

    def write(self, key, content):
        """Changes the bucket, and returns S3's event. With no content, it removes the key."""
        if self.bucket.objects.get(key) != content:
            self.changed_at[key] = self.clock.now
        self.bucket.objects.pop(key, None)
        if content:
            self.bucket.objects[key] = content
        self._writes += 1
        return s3_event(key, content, self._writes, self.clock.now)

    def upload(self, *keys, content=None):
        for key in keys:
            self.queue.send(self.write(key, content or f"v{self._writes}"), {})

    def serve(self, *paths):
        """Gives the first distribution one origin for each origin path."""
        others = (origin(path=path, id_=path) for path in paths[1:])
        self.cdn.configs["E1"] = distribution_config(origin(path=paths[0]), *others)

    @property
    def subjects(self):
        return [subject for subject, _, _ in self.topic.published]

    @property
    def sent(self):
        return [request.paths for request in self.cdn.created]

    def stale_urls(self):
        """The URLs with no invalidation since their content last changed."""
        coverages = [(request, Coverage(request.paths)) for request in self.cdn.created]
        return [
            (id_, url)
            for id_ in self.distributions
            for key, changed_at in self.changed_at.items()
            for url in urls_of(key)
            if not any(
                request.distribution == id_ and request.at >= changed_at and coverage.covers(url)
                for request, coverage in coverages
            )
        ]


def killing_at(number, *, after):
    """An `around` that kills the invocation just before, or just after, one of its calls."""
    calls = 0

    def around(name, call):
        nonlocal calls
        calls += 1
        if calls < number:
            return call()
        if calls == number and after:
            call()
        raise Killed

    return around


def failing(*names):
    """An `around` that fails every call with one of these names."""

    def around(name, call):
        if name in names:
            raise CallFailed(f"{name} failed")
        return call()

    return around


def long_keys(count, last, folder="docs"):
    """About 1 KB of memory each, or 4 KB if the last character is an emoji."""
    return [f"{folder}/{number:04}{'x' * 1000}{last}" for number in range(count)]
