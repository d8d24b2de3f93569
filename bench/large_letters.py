"""Peak memory through boto3, when ten small messages are followed by many of the largest."""

import argparse
import time
from base64 import b64encode
from functools import partial
from typing import Any

from attrs import evolve

from bench import queues
from bench.draining import measure
from bench.letters import SlowAws
from bench.table import print_table
from sluice.aws.sqs import BATCH, MAX_POLLS_IN_FLIGHT
from sluice.incidents import Incidents
from sluice.inspector import sample, status
from sluice.inspector.run import run
from sluice.inspector.wiring import QUEUES_AT_ONCE, ports_for
from sluice.invalidator.run import run as run_invalidator
from sluice.invalidator.wiring import ports_for as invalidator_ports
from sluice.notices import Admins
from sluice.sqs_limits import MAX_BYTES
from sluice.wiring import Wiring
from tests.support.fakes import FakeParameters, FakeTopic
from tests.support.rig import TIMEOUT, Rig
from tests.support.samples import destination_letter
from tests.support.template import RESOURCES

ROOM = MAX_BYTES - 500  # The rest is for the envelope.
CYCLE = BATCH * (1 + MAX_POLLS_IN_FLIGHT)
CONTENTS = ["Cyrillic", "Emoji", "ASCII with one emoji", "A text attribute", "A binary attribute"]


def large(content: str) -> dict[str, Any]:
    widest = "x" * (ROOM - 4) + "😀"  # Python then gives every character four bytes.
    if content == "A text attribute":
        return {"MessageAttributes": {"a": {"DataType": "String", "StringValue": widest}}}
    if content == "A binary attribute":
        value = b64encode(bytes(ROOM)).decode()
        return {"MessageAttributes": {"a": {"DataType": "Binary", "BinaryValue": value}}}
    text = {"Cyrillic": "я" * (ROOM // 2), "Emoji": "😀" * (ROOM // 4)}.get(content, widest)
    return {"Body": destination_letter("Too large", f'"{text}"')}


class LargeLetters(SlowAws):
    def __init__(self, content: str, events: int, delay: float) -> None:
        super().__init__(events, delay)
        self._large = large(content)
        # Escapes treble the size of a reply. Without them, one emoji widens all of its text.
        self.escapes = content in ("Cyrillic", "Emoji")

    def _message(self, number: int) -> dict[str, Any]:
        """Ten small messages follow each full batch, which is the worst order for memory."""
        return super()._message(number) | (self._large if number % CYCLE >= BATCH else {})

    def _answer(self, action: str, request: dict[str, Any]) -> dict[str, Any]:
        return {"MessageId": "1"} if action == "SendMessage" else super()._answer(action, request)


def many_queues(content: str, letters: int, count: int, delay: float) -> queues.ManyQueues:
    return queues.ManyQueues(count, delay, LargeLetters(content, letters, delay))


def collecting(letters: int) -> float:
    ports = ports_for(Wiring())
    incidents = Incidents(ports.index, Admins(FakeTopic(), "bench"), time)
    run(evolve(ports, parameters=FakeParameters(), incidents=incidents), time.time() + 900)
    assert sum(group.count for group in status.read(ports.index).all_groups) == letters
    return 0


def peeking(letters: int) -> float:
    ports = ports_for(Wiring())
    arn = ports.scope.collected[0]
    found = sample.peek(ports.targets.queue(arn, letters), arn, letters, 120)
    assert sum(group.count for group in found) == letters
    return 0


def invalidating(letters: int) -> float:
    """None of these is an S3 event, so each becomes a dead letter."""
    real = invalidator_ports(Wiring())
    ports = evolve(Rig().ports(), clock=time, queue=real.queue, dead_letters=real.dead_letters)
    while real.queue.depth().total:
        run_invalidator(ports, time.time() + TIMEOUT)
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--letters", type=int, default=3 * CYCLE)
    letters = parser.parse_args().letters
    drains = [(collecting, "Inspector"), (peeking, "Inspector"), (invalidating, "Invalidator")]
    rows, worst = [], 0.0
    for content in CONTENTS:
        rows.append([content])
        cases = [(*each, partial(LargeLetters, content), letters) for each in drains]
        together = partial(queues.inspector, "collected", letters_each=CYCLE)
        cases.insert(
            1, (together, "Inspector", partial(many_queues, content, CYCLE), QUEUES_AT_ONCE)
        )
        for drain, function, server, count in cases:
            peak = measure(drain, server, function, count).megabytes
            share = peak / RESOURCES[function]["Properties"]["MemorySize"]
            rows[-1].append(f"{peak:,.0f} MB ({share:.0%})")
            worst = max(worst, share)
    header = ["1 MiB of", "Collecting", "Several queues", "Sampling", "The invalidator"]
    print_table(f"Peak memory for {letters} messages, and its share of MemorySize", header, rows)
    if worst > 1:
        raise SystemExit("A function would run out of memory.")


if __name__ == "__main__":
    main()
