import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.files import rows, streams
from tests.support.files import read, rows_of

RECORDS = [{"id": "x]", "tags": [1, {"a": ",\n"}]}, {"id": "y"}]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "export"])
@pytest.mark.parametrize("indent", [None, 2])
def test_each_item_of_an_array_is_a_row_on_one_line(name, indent):
    found = rows_of(f"\ufeff\n{json.dumps(RECORDS, indent=indent)}\r\n\n", name)
    assert [(row.number, json.loads(row.text)) for row in found] == list(enumerate(RECORDS, 1))
    assert not any("\n" in row.text for row in found)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_lines_that_are_lists_stay_whole(name):
    assert read('[{"a": 1}]\n[{"a": 2}]\n', name) == [[{"a": 1}], [{"a": 2}]]


def test_a_header_in_brackets_is_no_array():
    assert read("[id],[name]\n1,x\n", "export.txt") == [{"[id]": "1", "[name]": "x"}]


def test_numbers_keep_their_digits_and_an_item_with_nan_fails_alone():
    found = rows_of("[1.10,\n NaN, 12345678901234567890.5]", "a.json")
    assert [(row.problem and "bad") or row.text for row in found] == [
        *("1.10", "bad", "12345678901234567890.5")
    ]


values = st.recursive(
    st.integers() | st.floats(-1e30, 1e30) | st.text('"\\],é\n ', max_size=4) | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("k"), inner),
    max_leaves=4,
)


@given(st.lists(values, max_size=5), st.sampled_from([None, 0, 3]), st.integers(1, 9))
def test_an_array_comes_back_wherever_its_blocks_end(items, indent, block):
    with patch.object(streams, "BLOCK", block):
        assert read("[\n" + json.dumps(items, indent=indent)[1:], "a.json") == items


def test_an_array_may_be_longer_than_a_line_but_an_item_may_not(monkeypatch):
    def count(items):
        found = rows.read_rows([json.dumps(items).encode()], "a.json", rows.Layout(), max_line=99)
        return len(list(found))

    monkeypatch.setattr(streams, "BLOCK", 10)
    assert count(RECORDS * 50) == 100
    with pytest.raises(rows.BadFile, match="Item 2 of its array has more than 99"):
        count([1, "x" * 200])


def test_an_array_that_is_cut_off_anywhere_is_refused():
    text = json.dumps(RECORDS)
    for end in range(1, len(text)):
        with pytest.raises(rows.BadFile, match="cut off"):
            read(text[:end], "a.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[1, 2,]", "item 3 is not JSON"),
        ("[1 2]", "item 1 is not JSON"),
        ("[\n1]\n[\n2]", "More text follows"),
        ("[1] [2]", "More text follows"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_broken_array_is_refused(text, cause):
    with pytest.raises(rows.BadFile, match=cause):
        read(text, "a.json")
