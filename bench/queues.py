"""One round over 200 dead-letter queues that a pattern matches, each with a few letters."""

import json
import time
from copy import deepcopy
from functools import partial
from typing import Any

import boto3
from attrs import evolve

from bench.draining import measure, print_results
from bench.letters import SlowAws
from sluice.incidents import Incidents
from sluice.inspector import status
from sluice.inspector.run import run
from sluice.inspector.wiring import ports_for
from sluice.notices import Admins
from sluice.wiring import Wiring
from tests.support.fakes import FakeParameters, FakeTopic
from tests.support.samples import queue_arn

QUEUES, LETTERS_EACH = 200, 4
URL = "https://sqs.example/123456789012/"


class ManyQueues(SlowAws):
    """Each dead-letter queue has a source queue, which redrives to it."""

    def __init__(self, events: int, delay: float, like: SlowAws | None = None) -> None:
        super().__init__(0, delay)
        like = like or SlowAws(LETTERS_EACH, delay)
        self._queues, self.escapes = (
            {f"prod-{n}-dlq": deepcopy(like) for n in range(events)},
            like.escapes,
        )
        self._names = [*self._queues, *(name.removesuffix("-dlq") for name in self._queues)]

    def _object(self, path: str) -> bytes:
        return b'{"EventSourceMappings": []}'

    def _answer(self, action: str, request: dict[str, Any]) -> dict[str, Any]:
        if action == "ListQueues":
            return {"QueueUrls": [URL + name for name in self._names]}
        if action == "GetQueueUrl":
            return {"QueueUrl": URL + request["QueueName"]}
        if not (name := request.get("QueueUrl", "").removeprefix(URL)):
            return super()._answer(action, request)
        if name not in self._queues:
            policy = json.dumps({"deadLetterTargetArn": queue_arn(f"{name}-dlq")})
            return {"Attributes": {"RedrivePolicy": policy}}
        reply = self._queues[name]._answer(action, request)
        reply.get("Attributes", {})["MessageRetentionPeriod"] = "1209600"
        return reply


def inspector(kind: str, queues: int, letters_each: int = LETTERS_EACH) -> float:
    ports, topic = ports_for(Wiring()), FakeTopic()
    scope = evolve(ports.scope, **{"collected": (), kind: (queue_arn("prod-*-dlq"),)})
    incidents = Incidents(ports.index, Admins(topic, "bench"), time)
    ports = evolve(ports, parameters=FakeParameters(), incidents=incidents, scope=scope)
    began = time.monotonic()
    run(ports, time.time() + 300)
    seconds = time.monotonic() - began
    assert status.read(ports.index).letters == queues * letters_each
    assert len(topic.published) == 1
    return seconds


def loop(queues: int) -> float:
    """It reads each queue until a long poll finds it empty, and releases the messages."""
    sqs, began = boto3.client("sqs"), time.monotonic()
    for number in range(queues):
        url, entries = f"{URL}prod-{number}-dlq", []
        poll = partial(sqs.receive_message, QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=1)
        while messages := poll().get("Messages"):
            entries += [
                {"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in messages
            ]
        sqs.change_message_visibility_batch(QueueUrl=url, Entries=entries)
    return time.monotonic() - began


def main() -> None:
    cases = [
        ("A loop that only reads each queue", loop, QUEUES // 10),
        ("The inspector, sampling", partial(inspector, "sampled"), QUEUES),
        ("The inspector, collecting", partial(inspector, "collected"), QUEUES),
    ]
    results = [(name, measure(visit, ManyQueues, "Inspector", n)) for name, visit, n in cases]
    print_results("Queues", results)
    print("\nEach round sent one digest.")


if __name__ == "__main__":
    main()
