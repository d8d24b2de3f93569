"""A rejects file, from the writer through a spreadsheet and back through the reader."""

import csv
import io
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from sluice.processor.files.rows import BadFile, Row
from sluice_cli.services.uploads.spreadsheets import write_rows
from tests.support.files import read, rows_of

FORMATS = ["csv", "xlsx", "jsonl"]
STACKS = [
    {},
    {"header_row": "3", "sheet": "Orders", "delimiter": "pipe", "encoding": "cp1252"},
    {"columns": "p,q", "encoding": "utf-16"},
]
PIECES = ["=A1", "+", "-", "@", "'", '"', ",", ";", ", ", " ", "\t", "\r", "\n", "\0", "007", "1e5"]
PIECES += ["_x0041_", "_x", "é", "😀", "\ufeff", "TRUE", "1/2", "word", "sluice_missing", "#N/A"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
names = texts.map(str.strip).filter(lambda name: name and not name.startswith("sluice_"))
tables = st.lists(names, min_size=1, max_size=3, unique=True).flatmap(
    lambda columns: st.lists(
        st.tuples(*[texts] * len(columns))
        .filter(lambda cells: "".join(cells).strip())
        .map(lambda cells: Row(2, "", "", tuple(columns), cells)),
        min_size=1,
        max_size=3,
    )
)
values = texts | st.none() | st.booleans() | st.integers() | st.lists(texts, max_size=2)
records = st.lists(
    (st.dictionaries(names | st.just(" "), values, max_size=3) | values).map(
        lambda record: Row(1, json.dumps(record))
    ),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rejects")

    def write(rows, suffix):
        reserved = {"sluice_row": "2", "sluice_reason": "=HTTP 422"}
        write_rows(path := folder / f"rejects.{suffix}", lambda: ((row, reserved) for row in rows))
        return path.read_bytes()

    return write


def cells_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def saved(content, delimiter=";", **changes):
    """Saves a CSV file as a spreadsheet does: with few quotes, and no byte-order mark."""
    header, *lines = cells_of(content)
    lines = [(dict(zip(header, line, strict=True)) | changes).values() for line in lines]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([header, *lines])
    return text.getvalue().encode()


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=80)
@given(rows=tables | records, stack=st.sampled_from(STACKS), delimiter=st.sampled_from(",;\t"))
def test_every_cell_is_text_and_every_record_comes_back(written, suffix, rows, stack, delimiter):
    content, expected = written(rows, suffix), [json.loads(row.text) for row in rows]
    if suffix == "xlsx":
        cells = [cell for line in load_workbook(io.BytesIO(content)).active for cell in line]
        assert {cell.data_type for cell in cells if cell.value is not None} <= {"s"}
    if suffix == "csv":
        assert not any(re.match(r"\s*[-=+@]|0\d+$", c) for line in cells_of(content) for c in line)
        assert read(saved(content, delimiter), **stack) == expected
    assert read(content, f"a.{suffix}", **stack) == expected


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_value_that_is_too_long_for_a_cell_comes_back(written, suffix):
    row = Row(2, "", "", ("note",), ["='\0😀" * 20_000])
    assert read(written([row], suffix), f"a.{suffix}") == [{"note": row.cells[0]}]


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    "source", ['a,b\n1\n1,2,3\n"1"x,2\n' + "1,2\n" * 3, '{"a": 1}\n{"a":\n'], ids=["csv", "json"]
)
def test_an_unreadable_row_fails_alone_each_time_until_it_is_corrected(written, suffix, source):
    bad = [row for row in rows_of(source, "export") if row.problem]
    count = len(bad)
    for _ in range(3):
        bad = rows_of(written(bad, suffix), f"a.{suffix}")
        assert [bool(row.problem) for row in bad] == [True] * count


def test_corrected_rows_are_read(written):
    short, long = rows_of("a,b\n1\n1,2,3\n" + "1,2\n" * 2)[:2]
    assert read(saved(written([short], "csv"), b="9")) == [{"a": "1", "b": "9"}]
    assert read(saved(written([long], "csv"), sluice_extra="")) == [{"a": "1", "b": "2"}]
    broken = written([Row(1, '{"a":', "Not JSON")], "csv")
    assert read(saved(broken, sluice_record='{"a": 1}')) == [{"a": 1}]


def test_a_corrected_field_keeps_its_json_type(written):
    content = written([Row(1, '{"n": -1, "ok": false, "zip": "1", "note": null}')], "csv")
    corrected = saved(content, n="2.5", ok="TRUE", zip="2", note="hello")
    assert read(corrected) == [{"n": 2.5, "ok": True, "zip": "2", "note": "hello"}]
    assert read(saved(content, n="two")) == [
        "Its 'n' is not JSON. Write null, or put text in quotes."
    ]


def test_escapes_are_undone_only_in_a_file_with_reserved_columns():
    assert read("a,b\n'=1,_x0041_\n") == [{"a": "'=1", "b": "_x0041_"}]
    assert read("a,b,sluice_reason\n'=1,_x0041_,x\n") == [{"a": "=1", "b": "A"}]


def test_a_rejects_file_must_stay_in_utf_8(written):
    content = saved(written([Row(2, "", "", ("name",), ["Zoë"])], "csv"))
    with pytest.raises(BadFile, match=r"Save it as CSV UTF-8\.$"):
        read(content.decode().encode("cp1252"), encoding="cp1252")
