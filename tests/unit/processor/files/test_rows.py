import bz2
import csv
import gzip
import io
import json
import lzma
import tarfile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.files import model, rows, streams
from tests.support.files import read, rows_of, workbook
from tests.support.processor_rig import ProcessorRig

CLEAN = [{"sku": "007", "name": "Zoë, Jr."}, {"sku": "8", "name": "x"}]


@pytest.mark.parametrize(
    "text",
    [
        'sku,name\n007,"Zoë, Jr."\n8,x',
        '\ufeffsku,name\r\n007,"Zoë, Jr."\r\n8,x\r\n',
        'sku,name\r007,"Zoë, Jr."\r8,x\r',
        "sku;name\n007;Zoë, Jr.\n8;x\n",
        "sku\tname\n007\tZoë, Jr.\n8\tx\n",
        "sep=|\nsku|name\n007|Zoë, Jr.\n8|x\n",
        '\n,,\nsku,name,\n007,"Zoë, Jr.",\n\n,,\n8,x\n',
        'sku, name\n007, "Zoë, Jr."\n8, x\n',
        '"sku","name"\n"007","Zoë, Jr."\n"8","x"\n',
    ],
)
def test_a_table_as_it_is_really_saved(text):
    assert read(text) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(encoding):
    data = "sku;name\n007;Zoë, Jr.\n8;x\n".encode(encoding)
    with pytest.raises(rows.BadFile, match="setting `encoding`"):
        read(data)
    assert read(data, encoding=encoding) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (b"\x89PNG\r\n", "not utf-8"),
        ("Orders\nsku,name\n1,a\n2,b\n", "title"),
        ("Orders,\nsku,name\n1,a\n2,b\n", "`header_row`"),
        ("a,b\nx\0,y\n", "Line 2 has a NUL"),
        ("a,a\n1,2\n", "twice"),
        ("a,b;c\n1,2;3\n", "Set `delimiter`"),
        ('a,b\n1,"open\n2,x\n3,y\n', "quote in row 2"),
        pytest.param("a" * rows.MAX_LINE, "characters or more", id="long"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(content, cause):
    with pytest.raises(rows.BadFile, match=cause):
        read(content, chunk=100_000)


def test_a_header_alone_is_no_jobs():
    assert read("sku,name\n") == []


def test_short_long_and_misquoted_rows_are_bad_alone():
    found = read('a,b\n1\n1,2\n1,2,3\n1,2\n"1"x,2\n1,2\n')
    assert [isinstance(each, dict) for each in found] == [False, True] * 3


def test_json_lines_are_known_by_name_or_by_their_first_character():
    text = '\ufeff{"a": "\u2028"}\r\n\r\n[1]\n'
    assert read(text, "a.JSONL") == read(text, "export") == [{"a": "\u2028"}, [1]]
    with pytest.raises(rows.BadFile, match="all in one array"):
        read(json.dumps({"orders": CLEAN}, indent=2), "a.json")


cells = st.text(' ,;"\n\r\té1', max_size=6).map(lambda text: text + "x")


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;\t"), st.integers(1, 9))
def test_whatever_a_spreadsheet_writes_comes_back_however_it_is_split(table, delimiter, chunk):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b"), *table])
    with patch.object(streams, "HEAD", 1):  # Otherwise so short a file is joined into one chunk.
        assert read(text.getvalue(), chunk=chunk) == [{"a": a, "b": b} for a, b in table]


def test_a_byte_order_mark_outweighs_the_encoding():
    assert read('\ufeffsku,name\n007,"Zoë, Jr."\n8,x', encoding="cp1252") == CLEAN


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", b'sku,name\n007,"Zo\xc3\xab, Jr."\n8,x\n'),
        ("a.JSONL.GZ", "\n".join(map(json.dumps, CLEAN)).encode()),
        ("a.json", json.dumps(CLEAN).encode()),
        ("a.gz", workbook(["sku", "name"], *(each.values() for each in CLEAN))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_format_may_be_packed_with_gzip_in_one_member_or_several(name, content):
    assert read(gzip.compress(content), name, chunk=7) == CLEAN
    assert read(gzip.compress(content[:20]) + gzip.compress(content[20:]), name) == CLEAN
    assert read(content, name) == CLEAN  # A browser may unpack a download, and keep its name.


def test_gzip_that_is_cut_off_or_damaged_anywhere_is_refused():
    packed = gzip.compress(b"a,b\n" + b"x,y\n" * 50)
    damaged = [packed[:end] for end in range(2, len(packed))]
    for content in [*damaged, packed + b"more", packed[:-8] + bytes(8)]:
        with pytest.raises(rows.BadFile, match="cut off or damaged"):
            read(content)


def test_gzip_stops_unpacking_at_the_limit():
    member = gzip.compress(bytes(1 << 20))
    members = iter([member] * 1000)
    with pytest.raises(rows.BadFile, match="unpacks to more than 256 MiB"):
        sum(map(len, streams.gunzipped(members)))
    assert len(list(members)) > 1000 - (model.MAX_FILE_BYTES >> 20) - 10


def test_endless_blank_lines_are_refused(monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINES", 100)
    with pytest.raises(rows.BadFile, match="more than 100 lines"):
        read("a,b\n" + "\n" * 200)


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return file.getvalue()


OTHER_FORMATS = {
    "old .xls workbook, or a workbook with a password": bytes.fromhex("d0cf11e0a1b11ae1"),
    "tar archive": tar(),
    "bzip2": bz2.compress(b"a,b"),
    "xz": lzma.compress(b"a,b"),
    "twice": gzip.compress(gzip.compress(b"a,b")),
    "PDF": b"%PDF-1.7\n",
    "XML or HTML": b"<html>\n<table>\n<tr><td>sku</td></tr>\n",
    "looks like JSON": b'{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n',
}


@pytest.mark.parametrize("cause", OTHER_FORMATS)
def test_another_format_is_refused_by_its_name(cause):
    with pytest.raises(rows.BadFile, match=cause):
        read(OTHER_FORMATS[cause])


@pytest.mark.parametrize(
    "settings",
    [{"idempotency_key": "id"}, {"url": "https://api.example/{id}"}, {"body": "$number(id)"}],
)
def test_rows_of_units_and_totals_fail_if_a_value_that_they_lack_is_needed(settings):
    rig = ProcessorRig(payload="rows", **settings)
    rig.send(rig.upload("a.csv", b"id,weight\n,kg\n1,2\n2,3\n,5\n"))
    rig.play()
    assert sorted(call.headers["X-Sluice-Row"] for call in rig.api.calls) == ["3", "4"]
    assert len(rig.letters) == 2


def test_reading_does_not_repeat_the_column_names_for_each_row():
    names = ",".join(f"{'long name ' * 20}{number}" for number in range(260))
    first, second = rows_of(f"{names}\n" + f"{','.join('x' * 260)}\n" * 2)
    assert first.columns is second.columns
    assert (first.raw, len(first.cells)) == ("", 260)
