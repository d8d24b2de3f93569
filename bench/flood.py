"""One huge burst, drained through boto3 by the invalidator and by a single-threaded loop."""

import argparse
import os
import time
from collections.abc import Iterator

import boto3
from attrs import evolve

from bench.draining import measure, print_results
from bench.slow_sqs import SlowSqs, key_of
from sluice.invalidator.run import run
from sluice.invalidator.wiring import ports_for
from sluice.ports import Depth
from sluice.uploads import read_events
from sluice.wiring import Wiring
from tests.support.oracle import Coverage
from tests.support.rig import TIMEOUT, Rig

LOOP_EVENTS = 10_000  # Its pace is steady, and the whole burst would take a quarter of an hour.


def invalidator(events: int) -> float:
    def pages(prefix: str) -> Iterator[list[str]]:
        for start in range(0, events, 1000):
            yield [key_of(number) for number in range(start, min(start + 1000, events))]

    rig = Rig()
    rig.bucket.pages = pages
    real = ports_for(Wiring())  # All of the function's clients count towards its memory.
    queue = real.queue
    began = time.monotonic()
    run(evolve(rig.ports(), clock=time, queue=queue), time.time() + TIMEOUT)
    seconds = time.monotonic() - began
    [paths] = rig.sent
    if queue.depth() != Depth(0, 0) or Coverage(paths).missed(map(key_of, range(events))):
        raise SystemExit("The invalidator left something behind.")
    return seconds


def loop(events: int) -> float:
    sqs, url, keys = boto3.client("sqs"), os.environ["CHANGE_QUEUE_URL"], set[str]()
    began = time.monotonic()
    while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        keys.update(event.key for each in messages for event in read_events(each["Body"]))
        entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in messages]
        sqs.delete_message_batch(QueueUrl=url, Entries=entries)
    assert len(keys) == events
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=200_000)
    events = parser.parse_args().events
    base = measure(loop, SlowSqs, "Invalidator", min(events, LOOP_EVENTS))
    results = {
        "Single-threaded loop": base,
        "The invalidator": measure(invalidator, SlowSqs, "Invalidator", events),
    }
    print_results("Events", list(results.items()))
    print("\nThe invalidator sent one request that covers every key, and emptied the queue.")


if __name__ == "__main__":
    main()
