"""The real notifier, wired to fakes."""

import json
from contextlib import suppress

from sluice.incidents import Incidents
from sluice.notices import Admins
from sluice.notifier.events import SnsMessage
from sluice.notifier.ports import Ports
from sluice.notifier.run import run
from sluice.ports import SluiceError
from tests.support import fakes
from tests.support.timeline import Timeline


class NotifierRig:
    def __init__(self, **settings):
        self.topic, self.broken, self.posts, self._read = fakes.FakeTopic(), set(), [], 0
        clock, store, parameters = Timeline(), fakes.FakeStore(), fakes.FakeParameters(**settings)
        parameters.prefix = "/sluice/test/notifier"
        incidents = Incidents(store, Admins(self.topic, "test"), clock)
        self.ports = Ports(clock, parameters, store, incidents, self._send)

    def play(self):
        """Each notice on the topic, with Lambda's two retries. Returns how many failed for good."""
        failures = 0
        while self._read < len(self.topic.published):
            number = self._read
            assert number < 10, "The notices loop"
            self._read, failures = number + 1, failures + 1
            for _ in range(3):
                with suppress(SluiceError):
                    run(self.ports, SnsMessage(str(number), number, *self.topic.published[number]))
                    failures -= 1
                    break
        return failures

    def _send(self, url, post):
        if url in self.broken:
            return "it answered 400"
        self.posts.append((url, post.title))
        return None


def labels(severity="critical", state="open"):
    return {"severity": severity, "incident": "test/api", "state": state}


def alarm(new, old, name="test-dead-letters"):
    fields = {"AlarmName": name, "NewStateValue": new, "OldStateValue": old}
    text = json.dumps(fields | {"AlarmDescription": "Do this.", "NewStateReason": "Too many."})
    return SnsMessage("id", 0, "ALARM", text, {})
