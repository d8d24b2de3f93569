"""A CSV file to the HubSpot mock, in batches and row by row, from the real processor.

It runs on a virtual clock. Every request that the adapters would make to AWS is counted, with the
receives and deletes that Lambda makes for the processor.
"""

import argparse
import logging
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

from attrs import evolve

from bench.prices import CALL_SECONDS
from bench.table import print_table
from sluice.aws.calls import THREADS
from sluice.aws.dynamodb import READ_BATCH, WRITE_BATCH
from sluice.aws.sqs import BATCH, _batches
from sluice.aws.ssm import CACHE_SECONDS
from sluice.incidents import Incidents
from sluice.notices import Admins
from sluice.processor.api import recipes
from sluice.processor.ports import Ports
from tests.support.processor_rig import ProcessorRig
from tests.support.timeline import START
from tests.support.vendors.batch_apis import HubSpot
from tests.support.vendors.feeding import details, lettered_rows, rig_for, upload
from tests.support.vendors.strict import TOKEN

ROWS, BAD_SHARE = 100_000, 0.01
API_SECONDS, CONCURRENCY = 0.3, 4
MAX_CALLS_A_ROW, MAX_AWS_REQUESTS_A_ROW = 0.011, 0.2

RECIPE = {"vendor": "hubspot"}
ROW_BY_ROW = {
    "payload": "rows",
    "rate": recipes.defaults("hubspot")["rate"],
    "body": '{"inputs": [{"id": email, "idProperty": "email", "properties": $}]}',
}

# How many requests a call to a port makes, by the port's method. Any other stops the benchmark.
REQUESTS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(["load", "swap", "claim", "finish", "abandon"], lambda *_, **__: 1),
    **dict.fromkeys(["send", "publish", "describe", "chunks"], lambda *_, **__: 1),
    **dict.fromkeys(["commit", "scan", "get"], lambda *_, **__: 1),
    "put_many": len,
    **dict.fromkeys(["claim_many", "finish_many", "abandon_many"], lambda keys, *_: len(keys)),
    "load_many": lambda keys: math.ceil(len(keys) / READ_BATCH),
    "save_many": lambda texts, *_, **__: math.ceil(len(texts) / WRITE_BATCH),
    "send_many": lambda messages: len(list(_batches(messages))),
    "set_visibility": lambda timeouts: math.ceil(len(timeouts) / BATCH),
    "delete": lambda receipts: math.ceil(len(receipts) / BATCH),
}


class Counted:
    """Counts the requests behind each call to a fake, and lets time pass for them."""

    def __init__(self, fake: Any, service: str, rig: "CountingRig") -> None:
        self._fake, self._service, self._rig = fake, service, rig

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._fake, name)
        return partial(self._call, member, REQUESTS[name]) if callable(member) else member

    def _call(self, member: Any, requests: Callable[..., int], *args: Any, **options: Any) -> Any:
        self._rig.requests[self._service] += (count := requests(*args, **options))
        seconds = math.ceil(count / THREADS) * CALL_SECONDS
        self._rig.clock.sleep(seconds / 2)
        try:
            return member(*args, **options)
        finally:
            self._rig.clock.sleep(seconds / 2)


class CountingRig(ProcessorRig):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.requests: Counter[str] = Counter()

    def ports(self) -> Ports:
        ports, count = super().ports(), partial(Counted, rig=self)
        store = count(self.store, "DynamoDB")
        return evolve(
            ports,
            queue=count(self.queue, "SQS"),
            dead_letters=evolve(ports.dead_letters, queue=count(self.dead_letters, "SQS")),
            store=store,
            claims=count(self.claims, "DynamoDB"),
            incidents=Incidents(store, Admins(count(self.topic, "SNS"), "test"), self.clock),
            objects=count(self.objects, "S3"),
            uploads=count(self.upload_table, "DynamoDB"),
            archive=count(self.archive, "S3"),
        )

    def invoke(self) -> bool:
        if had_messages := super().invoke():
            self.requests["SQS"] += 2  # Lambda's receive and its delete.
        return had_messages


@dataclass
class Result:
    rows: int
    calls: int
    over_limit: int
    stored: int
    letters: int
    is_exact: bool
    """Whether each good row was stored once, and each bad row is one letter that names it."""
    seconds: float
    requests: Counter[str]

    @property
    def requests_a_row(self) -> float:
        return self.requests.total() / self.rows

    @property
    def meets_the_targets(self) -> bool:
        is_cheap = self.requests_a_row <= MAX_AWS_REQUESTS_A_ROW
        return is_cheap and self.calls <= MAX_CALLS_A_ROW * self.rows


def feed(count: int, settings: dict[str, str], *, refuses_whole: bool = False) -> Result:
    bad = set(Random(0).sample(range(count), round(count * BAD_SHARE)))
    rows = [
        {"email": f"user{n}{' at ' if n in bad else '@'}example.com", "city": "Oslo"}
        for n in range(count)
    ]
    mock = HubSpot(refuses_whole=refuses_whole)
    rig = rig_for(mock, CountingRig, auth=f"bearer {TOKEN}", concurrency=CONCURRENCY, **settings)
    rig.api.takes = API_SECONDS
    upload(rig, rows)
    rig.play()

    seconds = rig.api.calls[-1].at + API_SECONDS - START
    # At most, each instance lists the settings and reads each one whenever its cache expires.
    reads = 1 + len(rig.parameters.texts)
    rig.requests["SSM"] = CONCURRENCY * math.ceil(seconds / CACHE_SECONDS) * reads
    stored, lettered = (
        Counter(r["email"] for r in each) for each in (mock.stored, lettered_rows(rig))
    )
    is_exact = (
        stored == Counter(row["email"] for n, row in enumerate(rows) if n not in bad)
        and lettered == Counter(rows[n]["email"] for n in bad)
        and all(email in cause for email, cause in zip(lettered, details(rig), strict=True))
        and not mock.malformed
    )
    calls, totals = len(rig.api.calls), (stored.total(), lettered.total())
    return Result(count, calls, mock.over_limit, *totals, is_exact, seconds, rig.requests)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS)
    count = parser.parse_args().rows
    logging.disable()
    results = {
        "One call for each row": (baseline := feed(count, ROW_BY_ROW)),
        "Batches": (batched := feed(count, RECIPE)),
        "Batches, with `idempotency_key`": feed(count, RECIPE | {"idempotency_key": "email"}),
        "Batches that are refused whole": feed(count, RECIPE, refuses_whole=True),
    }
    header = ["", "API calls", "Ratio", "Over a limit", "Stored", "Letters", "Minutes"]
    rows = [
        [
            name,
            f"{each.calls:,}",
            f"{each.calls / baseline.calls:.3f}",
            f"{each.over_limit:,}",
            f"{each.stored:,}",
            f"{each.letters:,}",
            f"{each.seconds / 60:.1f}",
            f"{each.requests_a_row:.3f}",
        ]
        for name, each in results.items()
    ]
    print_table(
        f"{count:,} rows, {BAD_SHARE:.0%} of them bad", [*header, "AWS requests a row"], rows
    )
    services = sorted({service for each in results.values() for service in each.requests})
    rows = [[name, *(f"{each.requests[s]:,}" for s in services)] for name, each in results.items()]
    print_table("AWS requests", ["", *services], rows)
    if not all(each.is_exact and not each.over_limit for each in results.values()):
        raise SystemExit("Sluice broke a promise.")
    if not batched.meets_the_targets:
        raise SystemExit("Batches took more calls or AWS requests than they should.")


if __name__ == "__main__":
    main()
