"""Time and peak memory to read each format, against the usual library for it."""

import argparse
import csv
import gzip
import io
import json
import multiprocessing
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook, load_workbook
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from bench.memory import peak_megabytes
from bench.table import print_table
from sluice.processor.files import rows

NAMES = ["id", "name", "email", "city", "quantity", "price"]
WIDE_COLUMNS = 260
BASELINES = {
    "a.csv": "`csv.DictReader`",
    "wide.csv": "`csv.DictReader`",
    "a.csv.gz": "`gzip`, `csv.DictReader`",
    "a.jsonl": "`json.loads`",
    "a.json": "`json.load`",
    "a.xlsx": "openpyxl, read-only",
}


def record(n: int) -> list[object]:
    return [n, f"Customer {n}", f"customer{n}@example.com", "Zürich", n % 9, n % 1000 + 0.25]


def write(path: Path, count: int) -> None:
    if path.suffix == ".xlsx":
        write_workbook(path, count)
        return
    objects = (json.dumps(dict(zip(NAMES, record(n), strict=True))) for n in range(count))
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            file.writelines(f"{text}\n" for text in objects)
        elif path.suffix == ".json":
            file.writelines(f"{',' if n else '['}{text}" for n, text in enumerate(objects))
            file.write("]")
        elif path.stem == "wide":
            file.write(",".join(f"{'A long question ' * 8}{n}" for n in range(WIDE_COLUMNS)) + "\n")
            file.writelines(f"{'x,' * (WIDE_COLUMNS - 1)}{n}\n" for n in range(count))
        else:
            csv.writer(file).writerow(NAMES)
            csv.writer(file).writerows(map(record, range(count)))


def write_workbook(path: Path, count: int) -> None:
    """It has shared strings, as a spreadsheet's own files do. openpyxl does not write those."""

    def texts(*numbers: int) -> str:
        return "".join(f'<c t="s"><v>{number}</v></c>' for number in numbers)

    def lines() -> Iterator[str]:
        yield f'<dimension ref="A1:F{count + 1}"/><sheetData><row>{texts(*range(6))}</row>'
        for n in range(count):
            first, *last = (f"<c><v>{v}</v></c>" for v in record(n) if not isinstance(v, str))
            yield f"<row>{first}{texts(7 + 2 * n, 8 + 2 * n, 6)}{''.join(last)}</row>"
        yield "</sheetData>"

    def strings() -> Iterator[object]:
        yield from [*NAMES, "Zürich"]
        for n in range(count):
            yield from record(n)[1:3]

    def add(name: str, root: str, pieces: Iterable[str]) -> None:
        with io.TextIOWrapper(archive.open(name, "w"), "utf-8") as part:
            part.write(f'<{root} xmlns="{SHEET_MAIN_NS}">')
            part.writelines(pieces)
            part.write(f"</{root}>")

    Workbook().save(empty := io.BytesIO())
    sheet, shared = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
    additions = {
        "</Types>": f'<Override PartName="/{shared}" ContentType="{SHARED_STRINGS}"/>',
        "</Relationships>": f'<Relationship Id="s" Type="x/sharedStrings" Target="/{shared}"/>',
    }
    with ZipFile(empty) as skeleton, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in set(skeleton.namelist()) - {sheet, shared}:
            text = skeleton.read(name).decode()
            for end, addition in additions.items():
                text = text.replace(end, addition + end)
            archive.writestr(name, text)
        add(sheet, "worksheet", lines())
        add(shared, "sst", (f"<si><t>{text}</t></si>" for text in strings()))


def with_sluice(path: Path) -> int:
    with path.open("rb") as file:
        chunks = iter(partial(file.read, 1 << 20), b"")
        found = rows.read_upload(chunks, path.stat().st_size, path.name, rows.Layout())
        return sum(not row.problem for row in found)


def with_library(path: Path) -> int:
    if path.suffix == ".xlsx":
        sheet = load_workbook(path, read_only=True, data_only=True).worksheets[0]
        return sum(1 for _ in sheet.iter_rows(min_row=2, values_only=True))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        if path.suffix == ".json":
            return len(json.load(file))
        found = map(json.loads, file) if path.suffix == ".jsonl" else csv.DictReader(file)
        return sum(1 for _ in found)


def measure(is_sluice: bool, path: Path, count: int) -> tuple[float, float]:
    started = time.process_time()
    assert (with_sluice if is_sluice else with_library)(path) == count
    return time.process_time() - started, peak_megabytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    most, table = parser.parse_args().rows, []
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        for name, baseline in BASELINES.items():
            for count in (most // 10, most):
                write(path := Path(folder, name), count)
                (seconds, peak), (usual, its_peak) = (
                    pool.submit(measure, is_sluice, path, count).result()
                    for is_sluice in (True, False)
                )
                size = f"{count:,} rows, {path.stat().st_size / 2**20:.0f} MiB"
                ours = [f"{seconds:.2f} s", f"{peak:.0f} MB"]
                theirs = [baseline, f"{seconds / usual:.1f}", f"{its_peak:.0f} MB"]
                table.append([f"`{name}`", size, *ours, *theirs])
    header = ["File", "Size", "CPU time", "Peak memory", "Baseline", "Time ratio", "Its memory"]
    print_table("Reading a file", header, table)


if __name__ == "__main__":
    main()
