"""The real processor, deployed to the emulator, against a real HTTP server on loopback."""

import hashlib
import json
import logging
import multiprocessing
import os
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace
from typing import Any

import boto3

from bench.memory import peak_megabytes
from bench.table import print_table
from sluice.aws.sqs import SqsQueue
from sluice.ports import Depth
from sluice_cli.local import sam
from sluice_cli.local.api import Answer, LocalApi, serving
from sluice_cli.local.emulator import Emulator, wait_until
from sluice_cli.services.stack import Stack
from tests.simulation.backlog import busiest
from tests.support.samples import BUCKET, PROJECT, eventbridge_event
from tests.support.stacks import put_settings

INSTANCES, JOBS, RATE = 4, 1000, 10
OBJECT_BYTES = 500_000_000


class Bench:
    def __init__(self, emulator: Emulator) -> None:
        self.emulator, self.s3 = emulator, emulator.session.client("s3")
        self.built = sam.build(emulator, PROJECT / "template.yaml")

    def deploy(self, name: str, api: LocalApi, rate: int, *overrides: str) -> Stack:
        put_settings(self.emulator, name, "processor", url=api.url, rate=f"{rate}/s", timeout="2m")
        options = ["--parameter-overrides", "EnableInvalidator=false", *overrides]
        return sam.deploy(self.emulator, self.built, name, *options)

    def ten_uploads(self, order: str) -> list[str]:
        with serving(lambda _: Answer(takes=1.5)) as api:
            stack = self.deploy(order, api, RATE, f"ProcessorOrder={order}")
            for number in range(10):
                inbox = stack.output("InboxBucketName")
                self.s3.put_object(Bucket=inbox, Key=str(number), Body=str(number))
                time.sleep(1)
            sqs = stack.session.client("sqs")
            jobs, letters = (
                SqsQueue(sqs, stack.output(name)) for name in ("JobQueueUrl", "DeadLetterQueueUrl")
            )
            wait_until(lambda: jobs.depth() == Depth(0, 0), "an empty queue", 120)
        arrived = " ".join(call.body.decode() for call in api.calls)
        at_once = 1 + max(call.others_in_flight for call in api.calls)
        return [f"`{order}`", arrived, str(at_once), str(letters.depth().visible)]

    def many_jobs(self) -> None:
        with serving(lambda _: Answer(takes=0.15)) as api:
            stack = self.deploy("many", api, RATE, f"ProcessorConcurrency={INSTANCES}")
            records = [record(str(number), json.dumps({"n": number})) for number in range(JOBS)]
            batches = [records[start : start + 10] for start in range(0, JOBS, 10)]
            with instances(stack, INSTANCES) as pool:
                calls = sum((each for each, _ in pool.map(invoke, batches)), Counter[str]())
        times = [call.began_at for call in api.calls]
        assert len({call.body for call in api.calls}) == len(times) == JOBS
        pace = (JOBS - 1) / (times[-1] - times[0])
        rows = [
            ["Throughput, as a share of `rate`", f"{pace / RATE:.1%}"],
            ["Most calls in flight", str(1 + max(call.others_in_flight for call in api.calls))],
            *(
                [f"Most calls in {s} s, of {s * RATE} and a burst of 1", str(busiest(times, s))]
                for s in (1, 10, 60)
            ),
            *([f"{name} for each job", f"{n / JOBS:.2f}"] for name, n in calls.most_common()),
            ["All AWS calls for each job", f"{calls.total() / JOBS:.2f}"],
        ]
        print_table(f"{INSTANCES} instances, {JOBS:,} jobs, {RATE}/s", ["", "Measured"], rows)

    def large_object(self) -> None:
        self.s3.create_bucket(Bucket=BUCKET)
        rows = []
        with serving(lambda _: Answer()) as api:
            stack = self.deploy("large", api, RATE)
            for size in (1000, OBJECT_BYTES):
                content = os.urandom(1000) * (size // 1000)
                etag = self.s3.put_object(Bucket=BUCKET, Key="large", Body=content)["ETag"]
                digest, content = hashlib.sha256(content).hexdigest(), b""
                event = record(str(size), eventbridge_event("large", etag))
                with instances(stack, 1) as pool:
                    _, megabytes = pool.submit(invoke, [event]).result()
                assert api.calls[-1].sha256 == digest
                rows.append((size, megabytes))
        table = [[f"{n:,} bytes", f"{mb:.0f} MB", f"{mb / rows[0][1]:.2f}"] for n, mb in rows]
        print_table("One object", ["Size", "Peak memory", "Ratio"], table)


def record(id_: str, body: str) -> dict[str, Any]:
    [sample] = json.loads((PROJECT / "events/processor-job.json").read_bytes())["Records"]
    return sample | {"messageId": id_, "body": body}


def instances(stack: Stack, count: int) -> ProcessPoolExecutor:
    """Processes stand in for Lambda here, so that their calls and memory can be counted."""
    os.environ.update(stack.variables()["Processor"])
    return ProcessPoolExecutor(
        count, multiprocessing.get_context("forkserver"), start_instance, (dict(os.environ),)
    )


CALLS = Counter[str]()


def start_instance(environment: dict[str, str]) -> None:
    os.environ.update(environment, POWERTOOLS_METRICS_DISABLED="true")
    logging.disable()
    boto3.setup_default_session()
    boto3.DEFAULT_SESSION.events.register(
        "before-call", lambda model, **_: CALLS.update([model.name])
    )


def invoke(records: list[dict[str, Any]]) -> tuple[Counter[str], float]:
    from functions.processor.handler import handler

    CALLS.clear()
    names = ["function_name", "memory_limit_in_mb", "invoked_function_arn", "aws_request_id"]
    context = SimpleNamespace(
        **dict.fromkeys(names, ""), get_remaining_time_in_millis=lambda: 300_000
    )
    assert handler({"Records": records}, context) == {"batchItemFailures": []}
    return CALLS, peak_megabytes()


def main() -> None:
    with Emulator() as emulator:
        bench = Bench(emulator)
        header = ["`ProcessorOrder`", "Arrived", "Most in flight", "Dead letters"]
        print_table("Ten uploads", header, [bench.ten_uploads(order) for order in ("any", "fifo")])
        bench.many_jobs()
        bench.large_object()


if __name__ == "__main__":
    main()
