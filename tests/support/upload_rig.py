"""The processor with files whose rows are `name,n`, for an API that refuses the rows in `bad`."""

import json

from sluice.letters import LABEL
from sluice.ports import Outgoing
from tests.support.processor_rig import ProcessorRig, answer

BATCHES = {"batch_size": "10", "item_errors": 'body.{"index": at, "error": why}'}


class UploadRig(ProcessorRig):
    def __init__(self, *, bad=(), **settings):
        super().__init__(**{"payload": "rows"} | settings)
        self.bad, self.api.answer = set(bad), self.respond
        self.group = "all" if settings.get("fifo") else None

    def respond(self, call):
        why = [f"n is {n}" if int(n) in self.bad else "" for _, n in items_in(call)]
        if isinstance(call.data, list):
            return answer(200, [{"at": at, "why": each} for at, each in enumerate(why) if each])
        return answer(422, why[0]) if why[0] else 200

    def give(self, name, rows):
        """Returns the upload's event, which has been sent."""
        lines = "".join(f"{name},{n}\n" for n in range(rows))
        self.send(event := self.upload(name, f"name,n\n{lines}".encode()), group=self.group)
        return event

    def give_job(self, group=None):
        self.send({"name": "job", "n": -1}, group=group or self.group)

    def retry(self, letter, body=None):
        """As `sluice dlq retry` does."""
        group = json.loads(letter.attributes[LABEL].value)["group"]
        attributes = {name: each for name, each in letter.attributes.items() if name != LABEL}
        unique = self.group and f"retry-{len(self.queue.history)}"
        text = json.dumps(body) if body else letter.body
        self.queue.send_many([Outgoing(text, attributes, group, unique)])

    def later(self, seconds, action):
        self.clock.at(self.clock.now + seconds, action)

    def calls_for(self, name):
        return [call for call in self.api.calls if any(n == name for n, _ in items_in(call))]

    def sent(self, name):
        """The numbers in the calls for one file, whatever their answer."""
        return [int(n) for call in self.api.calls for each, n in items_in(call) if each == name]

    def counts(self, name):
        report = self.report(name)
        return report.state, report.delivered, report.failed, report.cancelled, report.waiting


def items_in(call):
    items = call.data if isinstance(call.data, list) else [call.data]
    return [(item["name"], item["n"]) for item in items]
