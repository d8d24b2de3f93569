"""Peak memory with `keep_answers`: storing the largest answers, and joining many to their rows."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.disk_bucket import DiskBucket
from bench.memory import peak_megabytes
from bench.table import print_table
from sluice import Response
from sluice.jobs.job import MAX_KEPT_BYTES
from sluice.processor.api.rules import MAX_JUDGED_BYTES, MAX_JUDGED_FIELDS, MAX_JUDGED_VALUES
from sluice.processor.files.model import Row
from sluice.processor.kept.state import Answer, Answers, Covered
from sluice.processor.uploads.copies import PART_ROWS, Copies
from sluice.processor.uploads.state import Copy, Reports
from sluice.processor.uploads.tickets import Source
from sluice_cli.services.uploads.output import save_rows
from sluice_cli.services.uploads.results import Counts, joined_rows
from sluice_cli.services.uploads.service import UploadService
from tests.support.processor_rig import ProcessorRig
from tests.support.stored_uploads import StoredUploads

SECRET = "sk_9fQ2xL7vB4nT8mZ1cR6w"
WIDE = "😀".encode()  # Python then gives every character four bytes.
BODIES: dict[str, Callable[[], bytes]] = {
    "A few bytes": lambda: b"{}",
    "32 MiB that echo a credential": lambda: SECRET.encode().ljust(MAX_KEPT_BYTES),
    "The longest text that rules read": lambda: (
        b'{"text": "' + WIDE.ljust(MAX_JUDGED_BYTES - 20, b"x") + b'"}'
    ),
    "The most values that rules read": lambda: (
        b'{"data": ['
        + b'{"a":1},' * (MAX_JUDGED_FIELDS // 2 - 9)
        + b'"abcde",' * (MAX_JUDGED_VALUES - MAX_JUDGED_FIELDS // 2)
        + b"1]}"
    ),
}


def store(case: str, folder: str) -> float:
    """Ten jobs in one invocation. Returns the seconds for each."""
    rig = ProcessorRig(keep_answers="true", auth=f"bearer {SECRET}", fail_if="body.status = 'no'")
    rig.archive, rig.api.answer = DiskBucket(folder), lambda _: Response(200, {}, BODIES[case]())
    rig.send(*range(10))
    began = time.perf_counter()
    rig.play()
    assert len(list(rig.archive.pages("answers/jobs/"))) == 10
    return (time.perf_counter() - began) / 10


def join(count: int, folder: str) -> float:
    """The rows were sent in batches, and each has 200 bytes of its answer."""
    rig, bucket = ProcessorRig(), DiskBucket(folder)
    reports, copy = Reports(rig.upload_table), Copy("", count, count // PART_ROWS)
    report = StoredUploads(reports, bucket, rig.clock).add("a.csv", rows=count, copy=copy)
    for first in range(0, count, PART_ROWS):
        rows = [Row(first + n + 2, columns=("id",), cells=[str(n)]) for n in range(PART_ROWS)]
        Copies(bucket).save(report.id, first // PART_ROWS, first, rows)
        covered = tuple(Covered("", row.number, at) for at, row in enumerate(rows))
        body = json.dumps([{"index": at, "text": "x" * 175} for at in range(PART_ROWS)]).encode()
        sources = [Source("", report.id, row.number) for row in rows]
        Answers(bucket).save(sources, Answer(0, 200, {}, covered, PART_ROWS), body)
    service = UploadService(reports, bucket, rig.queue, rig.store, rig.parameters, 1, "", rig.clock)
    began, counts = time.perf_counter(), Counts()
    save_rows(Path(folder, "out.jsonl"), joined_rows(service, report, counts))
    assert (counts.answered, counts.shared) == (count, 0)
    return time.perf_counter() - began


def in_a_process(case: str) -> tuple[str, float, float]:
    output = subprocess.check_output([sys.executable, "-m", "bench.answers", case], text=True)
    megabytes, seconds = output.split()[-2:]
    return case, float(megabytes), float(seconds)


def compare(title: str, heading: str, cases: Iterable[str]) -> None:
    """The first case is the baseline."""
    runs = list(map(in_a_process, cases))
    rows = [[case, f"{mb:.0f}", f"{mb / runs[0][1]:.2f}", f"{s:.2f}"] for case, mb, s in runs]
    print_table(title, [heading, "Peak MB", "Ratio", "Seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", help="Measures one case in this process.")
    if case := parser.parse_args().case:
        with TemporaryDirectory() as folder:
            seconds = store(case, folder) if case in BODIES else join(int(case), folder)
        print(f"{peak_megabytes():.0f} {seconds:.2f}")
        return
    compare("Storing an answer", "Answer", BODIES)
    compare("Joining", "Rows", ["20000", "200000"])


if __name__ == "__main__":
    main()
