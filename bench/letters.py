"""A flood of dead letters with five causes: collected through boto3, and on fakes with kills."""

import hashlib
import time
import uuid
from contextlib import suppress
from random import Random
from typing import Any

import boto3
from attrs import evolve

from bench.draining import measure, print_results
from bench.slow_sqs import SlowSqs
from sluice.incidents import Incidents
from sluice.inspector import status
from sluice.inspector.run import run
from sluice.inspector.wiring import ports_for
from sluice.notices import Admins
from sluice.wiring import Wiring
from tests.support.fakes import FakeParameters, FakeTopic
from tests.support.rig import Killed
from tests.support.samples import destination_letter

LETTERS, LOOP_LETTERS = 10_000, 500
KILL_CHANCE = 0.005
CAUSES = [
    "No order {id}",
    "Customer {number} is closed",
    "Price {number}.50 is too low at 2026-01-02T03:04:{second:02}Z",
    "Cannot parse s3://exports/{id}.csv",
    "Signature {hash} does not match",
]


def letter(number: int) -> str:
    digest = hashlib.md5(str(number).encode()).hexdigest()
    error = CAUSES[number % 5].format(
        id=uuid.UUID(digest), number=number, second=number % 60, hash=digest
    )
    return destination_letter(error, f'{{"order": {number}}}')


class SlowAws(SlowSqs):
    """Adds a table that checks no condition, and a bucket that keeps nothing."""

    def __init__(self, events: int, delay: float) -> None:
        super().__init__(events, delay)
        self._items: dict[tuple[str, str], Any] = {}

    def _body(self, number: int) -> str:
        return letter(number)

    def _answer(self, action: str, request: dict[str, Any]) -> dict[str, Any]:
        def key(item: Any) -> tuple[str, str]:
            return item["pk"]["S"], item["sk"]["S"]

        items = self._items
        match action:
            case "GetQueueUrl":
                return {"QueueUrl": "https://sqs.example/123456789012/dlq"}
            case "GetItem":
                return {"Item": items[name]} if (name := key(request["Key"])) in items else {}
            case "BatchGetItem":
                [(table, asked)] = request["RequestItems"].items()
                return {
                    "Responses": {table: [items[k] for k in map(key, asked["Keys"]) if k in items]}
                }
            case "Query":
                partition = request["ExpressionAttributeValues"][":partition"]["S"]
                return {"Items": [item for name, item in items.items() if name[0] == partition]}
            case "PutItem" | "TransactWriteItems":
                puts = [each["Put"] for each in request.get("TransactItems", [{"Put": request}])]
                items.update({key(put["Item"]): put["Item"] for put in puts})
                return {}
        return super()._answer(action, request)


def inspector(letters: int) -> float:
    ports, topic = ports_for(Wiring()), FakeTopic()
    incidents = Incidents(ports.index, Admins(topic, "bench"), time)
    ports = evolve(ports, parameters=FakeParameters(), incidents=incidents)
    began = time.monotonic()
    run(ports, time.time() + 300)
    seconds = time.monotonic() - began
    counts = [group.count for group in status.read(ports.index).groups]
    assert counts == [letters // 5] * 5
    assert len(topic.published) == 1
    return seconds


def loop(letters: int) -> float:
    sqs, s3, dynamodb = map(boto3.client, ["sqs", "s3", "dynamodb"])
    url = sqs.get_queue_url(QueueName="dlq")["QueueUrl"]
    began = time.monotonic()
    while messages := sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages"):
        for each in messages:
            s3.put_object(Bucket="archive", Key=each["MessageId"], Body=each["Body"])
            item = {"pk": {"S": "letters"}, "sk": {"S": each["MessageId"]}}
            dynamodb.put_item(TableName="index", Item=item)
        entries = [{"Id": m["MessageId"], "ReceiptHandle": m["ReceiptHandle"]} for m in messages]
        sqs.delete_message_batch(QueueUrl=url, Entries=entries)
    return time.monotonic() - began


def with_kills() -> None:
    from tests.support.inspector_rig import InspectorRig  # It would count as the others' memory.

    def killing_at_random() -> Any:
        is_dead = False

        def around(name: str, call: Any) -> Any:
            nonlocal is_dead
            result = None if is_dead else call()
            if is_dead := is_dead or random.random() < KILL_CHANCE:
                raise Killed
            return result

        return around

    rig, random, kills = InspectorRig(), Random(0), 0
    for number in range(LETTERS):
        rig.dlq.put(letter(number))
    while rig.dlq.messages or not rig.notices:
        kills += 1
        with suppress(Killed):
            rig.round(killing_at_random())
            kills -= 1
    print(f"\nKilled {kills} times: groups of {rig.counts}, {len(rig.archive.objects):,} archived,")
    print(f"{len(rig.notices)} notice(s).")
    if rig.counts != [LETTERS // 5] * 5 or len(rig.archive.objects) != LETTERS:
        raise SystemExit("Sluice broke a promise.")


def main() -> None:
    base = measure(loop, SlowAws, "Inspector", LOOP_LETTERS)
    small, large = (measure(inspector, SlowAws, "Inspector", n) for n in (LETTERS // 10, LETTERS))
    results = [("Single-threaded loop", base), ("The inspector", small), ("The inspector", large)]
    print_results("Letters", results)
    print(f"\nTen times the letters took {large.seconds / small.seconds:.1f} times as long.")
    print("Each run gave five groups and one notice.")
    with_kills()


if __name__ == "__main__":
    main()
