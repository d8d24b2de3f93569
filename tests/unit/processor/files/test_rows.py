import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.files import rows

CLEAN = [{"sku": "007", "name": "Zoë, Jr."}, {"sku": "8", "name": "x"}]


def read(content, name="a.csv", encoding="utf-8", delimiter=None, chunk=3):
    data = content if isinstance(content, bytes) else content.encode()

    def found():
        chunks = (data[start : start + chunk] for start in range(0, len(data), chunk))
        return rows.read_rows(chunks, name, rows.Layout(encoding, delimiter))

    list(rows.checked(found()))
    return [row.problem or json.loads(row.text) for row in found()]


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
    with pytest.raises(rows.WrongEncoding):
        read(data)
    assert read(data, encoding=encoding) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (b"PK\x03\x04\x14\x00", "not utf-8"),
        ("Orders\nsku,name\n1,a\n2,b\n", "title"),
        ("Orders,\nsku,name\n1,a\n2,b\n", "no name"),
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
    with pytest.raises(rows.BadFile, match="Most rows"):
        read(json.dumps(CLEAN, indent=2), "a.json")


cells = st.text(' ,;"\n\r\té1', max_size=6).map(lambda text: text + "x")


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;\t"), st.integers(1, 9))
def test_whatever_a_spreadsheet_writes_comes_back_however_it_is_split(table, delimiter, chunk):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b"), *table])
    assert read(text.getvalue(), chunk=chunk) == [{"a": a, "b": b} for a, b in table]
