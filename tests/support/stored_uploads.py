"""Stores uploads in any state, for the tests of what reads them."""

import itertools

from attrs import evolve

from sluice.jobs.keys import digest
from sluice.ports import Upload
from sluice.processor.files.rows import Layout, read_rows
from sluice.processor.uploads import accounting
from sluice.processor.uploads.copies import Copies, in_parts
from sluice.processor.uploads.state import MAX_RESULTS_IN_A_WRITE, Copy, Result, UploadReport

_numbers = itertools.count()


def orders(count):
    return "id,name\n" + "".join(f"A{n},Name {n}\n" for n in range(count))


def failure(cause="HTTP 422: no such customer"):
    return Result("failed", "rejected", cause)


class StoredUploads:
    def __init__(self, reports, archive, clock):
        self.reports, self.archive, self.clock = reports, archive, clock

    def add(self, key, content=None, **fields):
        """With no content, the file has not been read, or is sent whole if `rows` is 1."""
        number = next(_numbers)
        report = UploadReport(digest(number), Upload("inbox", key), self.clock.time())
        if content is not None:
            count, parts = 0, list(in_parts(read_rows([content.encode()], key, Layout())))
            for at, part in enumerate(parts):
                Copies(self.archive).save(report.id, at, count, part)
                count += len(part)
            report = evolve(report, rows=count, copy=Copy("", count, len(parts)))
            report = evolve(report, order=f"{number:09}")
        self.clock.sleep(1)
        return self.change(report, lambda old: evolve(old, **fields))

    def change(self, report, change):
        return self.reports.update(report, lambda old: (change(old), {}))

    def settle(self, report, results):
        entries = iter(results.items())
        while some := dict(itertools.islice(entries, MAX_RESULTS_IN_A_WRITE)):
            earlier = self.reports.results_of(report, some)
            change = accounting.with_results(report, some, earlier, self.clock.time())
            report = self.reports.update(report, lambda _, change=change: change)
        return report
