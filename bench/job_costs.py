"""What jobs cost at each rate, and while paused, from the real processor on a virtual clock.

Lambda bills every instance for as long as it runs, also while it sleeps until its turn.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from bench.prices import (
    CALL_SECONDS,
    GB_SECOND,
    INVOCATION,
    KMS_CALL,
    LOG_MB,
    METRIC_HOUR,
    PLATFORM_LOG_BYTES,
    READ,
    S3_CALL,
    S3_READ,
    SQS_CALL,
    TABLE_KEY_MINUTES,
    WRITE,
    Usage,
    print_bill,
    total,
)
from bench.table import print_table
from sluice.jobs.outcomes import MAX_DEFERRAL
from tests.support.job_queue import JobQueue
from tests.support.processor_rig import ProcessorRig
from tests.support.template import RESOURCES
from tests.support.timeline import START

HOUR, DAY = 3600, 86400
GIGABYTES = RESOURCES["Processor"]["Properties"]["MemorySize"] / 1024
LOG_BYTES = PLATFORM_LOG_BYTES + 450  # With a batch's summary and its metric.

# Each is a `rate`, and the ProcessorConcurrency to go with it.
RATES = [("58/min", 1), ("1/s", 1), ("10/s", 1), ("10/s", 3), ("25/s", 8)]
JOBS = 3000
ITEM_OVERHEAD_BYTES = 60  # The attributes' names, and the version.
TRICKLE_GAP = 2  # Seconds between jobs, so that at 58/min none waits.
PAUSED_BACKLOGS = [1000, 10_000, 100_000]

# What a call to each port is billed as. A call that is not listed stops the benchmark.
BILLED_AS = {"load": READ, "swap": WRITE, "claim": WRITE, "finish": WRITE, "abandon": WRITE}
BILLED_AS |= {"commit": WRITE, "scan": READ, "load_many": READ, "send_many": SQS_CALL}
BILLED_AS |= dict.fromkeys(["describe", "chunks", "get"], S3_READ) | {"put_many": S3_CALL}


class MeteredRig(ProcessorRig):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.usage, self.around = Usage(float), lambda: self._meter
        self._set_visibility = self.queue.set_visibility
        self.queue.set_visibility = self._metered_set_visibility
        self._swap, self.store.swap = self.store.swap, self._metered_swap
        self._commit, self.upload_table.commit = self.upload_table.commit, self._metered_commit

    def invoke(self) -> bool:
        began = self.clock.now
        if not super().invoke():
            return False  # Empty polls belong to the idle month.
        self.usage[GB_SECOND] += (self.clock.now - began) * GIGABYTES
        self.usage[INVOCATION] += 1
        self.usage[SQS_CALL] += 1  # The mapping's receive.
        self.usage[LOG_MB] += LOG_BYTES / 2**20
        return True

    def bill(self, seconds: float) -> Usage:
        """With what is billed by time while the processor is active."""
        metrics = len({name for name, _ in self.metrics})
        hourly = {METRIC_HOUR: metrics, KMS_CALL: 60 / TABLE_KEY_MINUTES}
        return total((1, self.usage), (seconds / HOUR, hourly))

    def _meter(self, name: str, call: Callable[[], Any]) -> Any:
        # The API takes its own time, and visibility changes are metered below.
        if name in ("send", "set_visibility"):
            return call()
        return self._billed(BILLED_AS[name], call)

    def _metered_set_visibility(self, timeouts: Mapping[str, int]) -> None:
        if timeouts:  # With none, the adapter makes no call.
            self._billed(SQS_CALL, lambda: self._set_visibility(timeouts))

    def _metered_swap(self, key: str, text: str, expected: str | None) -> str:
        """`_meter` bills the first KB."""
        self.usage[WRITE] += (len(key) + len(text.encode()) + ITEM_OVERHEAD_BYTES - 1) // 1024
        return self._swap(key, text, expected)

    def _metered_commit(self, guard: str, expected: str | None, writes: Mapping[str, Any]) -> str:
        """A transaction costs twice as much. `_meter` bills one unit."""
        sizes = (len(key) + len(each.text if each else "") for key, each in writes.items())
        units = sum(1 + (size + ITEM_OVERHEAD_BYTES - 1) // 1024 for size in sizes)
        self.usage[WRITE] += units * min(len(writes), 2) - 1
        return self._commit(guard, expected, writes)

    def _billed(self, unit: str, call: Callable[[], Any]) -> Any:
        self.usage[unit] += 1
        self.clock.sleep(CALL_SECONDS / 2)
        try:
            return call()
        finally:
            self.clock.sleep(CALL_SECONDS / 2)


def million_jobs(
    rate: str, concurrency: int, jobs: int = JOBS, gap: float = 0
) -> tuple[Usage, float]:
    """Returns the usage and the seconds taken. With no gap between them, the jobs are a backlog."""
    rig = MeteredRig(rate=rate, concurrency=concurrency)
    for job in range(jobs):
        rig.send({"id": job})
        if gap:
            rig.invoke()
            rig.clock.sleep(START + (job + 1) * gap - rig.clock.now)
    if not gap:
        rig.play()
    assert len(rig.delivered) == jobs
    seconds, scale = rig.api.calls[-1].at - START, 1e6 / jobs
    sends_and_deletes = {SQS_CALL: jobs + rig.usage[INVOCATION]}
    return total((scale, rig.bill(seconds)), (scale, sends_and_deletes)), scale * seconds


def million_rows(rate: str) -> tuple[Usage, float]:
    rig = MeteredRig(rate=rate, payload="rows")
    rig.send(rig.upload("a.csv", "".join(["id\n", *(f"{n}\n" for n in range(JOBS))]).encode()))
    rig.play()
    assert len(rig.delivered) == JOBS
    seconds, scale = rig.api.calls[-1].at - START, 1e6 / JOBS
    deletes = {SQS_CALL: rig.usage[INVOCATION]}
    return total((scale, rig.bill(seconds)), (scale, deletes)), scale * seconds


def first_paused_day(jobs: int) -> Usage:
    rig = MeteredRig(paused="true")
    rig.send(*({"id": job} for job in range(jobs)))
    rig.play(DAY)
    return rig.bill(DAY)


def later_paused_day(jobs: int) -> Usage:
    """From an hour of jobs whose visibility timeouts are at their longest, and evenly spread."""
    rig, mean_timeout = MeteredRig(paused="true"), MAX_DEFERRAL * 7 / 8  # Less the jitter.
    for job in range(jobs):
        rig.send({"id": job})
        entry = rig.queue.history[-1]
        entry.receives = 100
        JobQueue.set_visibility(
            rig.queue, {f"{entry.id}/100": int(rig.random.uniform(0, mean_timeout))}
        )
        rig.clock.sleep(1 / jobs)  # Timeouts are whole seconds, and would end in bunches.
    rig.play(HOUR)
    return total((DAY / HOUR, rig.bill(HOUR)))


def main() -> None:
    logging.disable()
    runs = {f"{rate}, {most} at a time": million_jobs(rate, most) for rate, most in RATES}
    runs[f"58/min, a job every {TRICKLE_GAP} s"] = million_jobs("58/min", 1, gap=TRICKLE_GAP)
    runs["58/min, as the rows of a file"] = million_rows("58/min")
    print_bill("A million jobs", {name: usage for name, (usage, _) in runs.items()})
    rows = [[name, f"{1e6 / took:.2f}", f"{took / HOUR:,.0f}"] for name, (_, took) in runs.items()]
    print_table("Their pace", ["", "Jobs a second", "Hours"], rows)

    fewest = PAUSED_BACKLOGS[0]
    days = {f"{fewest:,} jobs, the first day": first_paused_day(fewest)}
    days |= {f"{jobs:,} jobs, a later day": later_paused_day(jobs) for jobs in PAUSED_BACKLOGS}
    print_bill("A paused backlog", days)


if __name__ == "__main__":
    main()
