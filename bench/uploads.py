"""Whether an upload's report is exact, what it costs, and how long other jobs wait behind it.

The real processor runs on a virtual clock. Each size is measured in a process of its own.
"""

import argparse
import logging
import multiprocessing
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

from bench.disk_bucket import DiskBucket
from bench.memory import peak_megabytes
from bench.prices import CALL_SECONDS
from bench.table import print_table
from sluice.ports import CallFailed, ObjectFacts, Upload, Write
from sluice.processor.uploads.state import Reports
from sluice_cli.services.uploads.service import UploadService
from sluice_cli.services.uploads.views import show_upload
from tests.support.rig import Intercepted, Killed
from tests.support.upload_rig import BATCHES, UploadRig, items_in

ROWS, MOST_ROWS, BAD_EVERY = 200_000, 1_000_000, 100
FAULT_CHANCE, REPEAT_CHANCE = 1 / 1000, 1 / 50
MAX_GROWTH, MAX_WAIT = 12, 240
FAST = {"rate": "25/s", "concurrency": 4}
IN_BATCHES = BATCHES | {"batch_size": "100"}
PACES = {
    "`60/min`": ({"rate": "60/min"}, 0.1),
    "`2/min`, four instances": ({"rate": "2/min", "concurrency": 4}, 0.1),
    "Calls of 9 s": ({"rate": "100/s"}, 9.0),
    "`6/min`, `batch_size=10`": ({"rate": "6/min", **BATCHES}, 1.0),
}


@dataclass
class Account:
    rows: int
    calls: int
    kills: int
    delivered: int
    failed: int
    is_exact: bool
    """Whether the report gives each row the outcome that the API's own log gives it."""
    writes: int
    """To the upload table, with those that lost a conflict."""


class LoggedRig(UploadRig):
    """It keeps a byte for each row in place of the calls, so that the fakes use little memory."""

    def __init__(self, rows: int, **settings: Any) -> None:
        super().__init__(bad=range(7, rows, BAD_EVERY), **settings)
        self.rows, self.accepted, self.counted = rows, bytearray(rows), Counter[str]()
        self.api.calls, self.api.answer = deque(maxlen=1), self._log
        self._commit, self.upload_table.commit = self.upload_table.commit, self._count_write

    def account(self) -> Account:
        report = self.report()
        failed = [at for at, each in self.reports.results(report) if each.outcome == "failed"]
        refused = [at for at, was_accepted in enumerate(self.accepted) if not was_accepted]
        counts = (report.state, report.delivered, report.failed, len(report.settled))
        is_exact = failed == refused == sorted(self.bad)
        is_exact &= counts == ("finished", sum(self.accepted), len(refused), self.rows)
        calls, writes = self.counted["calls"], self.writes_to(report.upload.key)
        return Account(self.rows, calls, self.kills, *counts[1:3], is_exact, writes)

    def writes_to(self, key: str) -> int:
        return self.counted[f"file#{self.report(key).name}"]

    def _log(self, call: Any) -> Any:
        self.counted["calls"] += 1
        for _, number in items_in(call):
            self.accepted[int(number)] = int(number) not in self.bad
        return self.respond(call)

    def _count_write(self, guard: str, expected: str | None, writes: Mapping[str, Write]) -> str:
        self.counted[guard] += 1
        return self._commit(guard, expected, writes)


def with_faults(rows: int, settings: dict[str, Any], seed: int = 0) -> Account:
    rig = LoggedRig(rows, seed=seed, **FAST | settings)
    send_many = rig.queue.send_many

    def send_some_twice(messages: list[Any]) -> None:
        send_many(messages)
        send_many([each for each in messages if rig.random.random() < REPEAT_CHANCE])

    def interceptor() -> Callable[[str, Callable[[], Any]], Any]:
        is_killed = False

        def maybe_fail(name: str) -> None:
            nonlocal is_killed
            if is_killed := is_killed or rig.random.random() < FAULT_CHANCE / 2:
                raise Killed
            if name != "send" and rig.random.random() < FAULT_CHANCE / 2:
                raise CallFailed(f"{name} failed")

        def around(name: str, call: Callable[[], Any]) -> Any:
            maybe_fail(name)
            rig.clock.sleep(CALL_SECONDS * rig.random.random())
            result = call()
            maybe_fail(name)
            return result

        return around

    rig.queue.send_many, rig.around = send_some_twice, interceptor
    event = rig.give("a", rows)
    for seconds in (0, 1, 60):
        rig.later(seconds, lambda: rig.send(event, group=rig.group))
    rig.play()
    return rig.account()


def at_size(rows: int) -> tuple[Account, float, float, int]:
    """Returns the account, CPU seconds, peak megabytes, and the reads of `upload show`."""
    logging.disable()
    rig = LoggedRig(rows, **FAST | IN_BATCHES)

    def chunks(upload: Upload, etag: str) -> Iterator[bytes]:
        yield b"name,n,note\n"
        for first in range(0, rows, 1000):
            yield "".join(f"a,{n},{'x' * 100}\n" for n in range(first, first + 1000)).encode()

    rig.objects.chunks = chunks
    rig.objects.describe = lambda upload: ObjectFacts("etag", 110 * rows, "text/csv")
    rig.send(rig.upload("a", b""))
    with tempfile.TemporaryDirectory() as folder:
        rig.archive, began = DiskBucket(folder), time.process_time()
        rig.play(10)
        reads = reads_of_show(rig)
        while rig.queue.messages:
            rig.play(10)
            rig.dead_letters.messages.clear()
            for queue in (rig.queue, rig.dead_letters):
                queue.forget_deleted()
        return rig.account(), time.process_time() - began, peak_megabytes(), reads


def reads_of_show(rig: UploadRig) -> int:
    reads = 0

    def around(name: str, call: Callable[[], Any]) -> Any:
        nonlocal reads
        result = list(call()) if name == "scan" else call()
        reads += len(result) if name in ("scan", "load_many") else 1
        return result

    table, archive, store = (
        Intercepted(each, around) for each in (rig.upload_table, rig.archive, rig.store)
    )
    service = UploadService(
        Reports(table), archive, rig.queue, store, rig.parameters, rig.concurrency, clock=rig.clock
    )
    assert show_upload(service, service.find("a")).finishes_at
    return reads


def longest_waits(settings: dict[str, Any], takes: float) -> tuple[float, float, float]:
    """Of jobs and of files that arrive during a large upload, and then the writes for each call."""
    rig = LoggedRig(ROWS, **settings)
    rig.api.calls = []
    rig.api.takes, start, arrivals = takes, rig.clock.now, range(1, 3600, 311)
    rig.give("large", ROWS)
    for at in arrivals:
        rig.later(at, lambda at=at: rig.send({"name": f"job{at}", "n": 0}))
        rig.later(at + 150, lambda at=at: rig.give(f"file{at}", 3))
    rig.play(4500)
    jobs = max(rig.calls_for(f"job{at}")[0].at - start - at for at in arrivals)
    files = max(rig.calls_for(f"file{at}")[0].at - start - at - 150 for at in arrivals)
    return jobs, files, rig.writes_to("large") / len(rig.calls_for("large"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=ROWS, help="in the runs with faults")
    rows = parser.parse_args().rows
    logging.disable()
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        sizes = list(pool.map(at_size, [MOST_ROWS // 10, MOST_ROWS]))
    _, seconds, peak, _ = sizes[0]
    print_table(
        "Ten times the rows",
        ["Rows", "CPU time", "Ratio", "Peak memory", "Ratio", "Items read by `upload show`"],
        [
            [
                f"{a.rows:,}",
                f"{s:.1f} s",
                f"{s / seconds:.1f}",
                f"{mb:.0f} MB",
                f"{mb / peak:.2f}",
                str(n),
            ]
            for a, s, mb, n in sizes
        ],
    )
    waits = {name: longest_waits(*pace) for name, pace in PACES.items()}
    print_table(
        f"The longest wait behind {ROWS:,} rows",
        ["", "A single job", "A second file", "Writes for each call"],
        [[name, f"{a:.0f} s", f"{b:.0f} s", f"{n:.2f}"] for name, (a, b, n) in waits.items()],
    )
    accounts = {
        "One call for each row": with_faults(rows, {}),
        "`batch_size=100`": with_faults(rows, IN_BATCHES),
        "The same, on FIFO": with_faults(rows, IN_BATCHES | {"fifo": True}),
    }
    print_table(
        f"{rows:,} rows with faults",
        ["", "Calls", "Kills", "Delivered", "Failed", "Matches the log", "Writes for each call"],
        [
            [
                name,
                *(f"{n:,}" for n in (each.calls, each.kills, each.delivered, each.failed)),
                "Yes" if each.is_exact else "No",
                f"{each.writes / each.calls:.2f}",
            ]
            for name, each in accounts.items()
        ],
    )
    if not all(each.is_exact for each in [*accounts.values(), *(size[0] for size in sizes)]):
        raise SystemExit("A report differs from the API's log.")
    is_cheap = all(each.writes <= each.calls for each in accounts.values())
    is_fair = max(max(each[:2]) for each in waits.values()) <= MAX_WAIT
    if not (is_cheap and is_fair and sizes[1][1] <= MAX_GROWTH * seconds):
        raise SystemExit("Sluice missed a target.")


if __name__ == "__main__":
    main()
