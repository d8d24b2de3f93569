"""Headers, and the settings for them. Each case is tried as CSV and as a workbook."""

import csv

import pytest

from sluice.processor.files.rows import BadFile
from sluice.settings import BadSetting
from tests.support import files

PAYMENTS = [{"day": "Mon", "sum": "-1.50"}, {"day": "Tue", "sum": "2"}]


@pytest.fixture(params=["csv", "xlsx"])
def read(request):
    def read(text, **settings):
        is_csv = request.param == "csv"
        content = text if is_csv else files.workbook(*csv.reader(text.splitlines(keepends=True)))
        return files.read(content, f"a.{request.param}", **settings)

    return read


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("day,sum\nMon,-1.50,\nTue,2,, \n", {}),
        ('day,sum\nMon,-1.50\nday,sum\n\ufeff"day", sum,\nTue,2\n', {}),
        (
            '"Payments;\nin March"\n\nBy 5" nails, Ltd\nday,sum\nMon,-1.50\nTue,2',
            {"header_row": "4"},
        ),
        ("\n\nday,sum\nMon,-1.50\nTue,2", {"header_row": "3"}),
        ("Mon,-1.50\nTue,2", {"columns": "day, sum"}),
        ("Mon,-1.50\nTue,2", {"columns": '["day", "sum"]', "header_row": "none"}),
        ("Day,Sum\nMon,-1.50\nTue,2", {"columns": "day,sum"}),
        ("x,x\nMon,-1.50\nx,x\nTue,2", {"columns": "day,sum", "header_row": "1"}),
        ("Title\nMon,-1.50\nTue,2", {"columns": "day,sum", "header_row": "1"}),
    ],
)
def test_the_same_rows_under_any_header(read, text, settings):
    assert read(text, **settings) == PAYMENTS


@pytest.mark.parametrize(
    "text",
    [
        "31/03/2026,-7.80,BAKERY",
        "2026-03-31,BAKERY\n2026-04-01,GARAGE",
        "BAKERY,$7.80\nGARAGE,$120",
        "1,Ann\n2,Bo",
        "2001,Ann\n2002,Bo",
        "Ann,0,0\nBo,1,0",
        "1,Ann,2\n2,Bo,5",
        "1,2,Ann",
        "Ann,+44 20 7946-0958\nBo,+44 113 496-0000",
        "ORD-1001,USD 4.20\nORD-1002,USD 18.00",
        "Ann,ann@example.com\nBo,bo@example.com",
        "5-Feb-26,,Ann\n6-Feb-26,x,Bo",
    ],
)
def test_a_first_row_of_data_is_refused_with_both_ways_forward(read, text):
    with pytest.raises(BadFile, match=r"setting `columns`.*`header_row` to 1"):
        read(text)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("country,2024,2025\nPeru,10,1999\nChad,2001,3", {}),
        ("1,2,3\n7,8,9", {}),
        ("size,38,40,42\nboots,1,0,5", {}),
        ("sku,2026-01-01,2026-02-01\nA,5,6", {}),
        ("404,q1,2nd\nNot found,1,2", {}),
        ("model,0.5,0.99\nA,1.5,2.5", {"header_row": "1"}),
    ],
)
def test_numbers_and_dates_can_be_names(read, text, settings):
    assert list(read(text, **settings)[0]) == text.partition("\n")[0].split(",")


@pytest.mark.parametrize(
    ("text", "settings", "cause"),
    [
        ("Payments\nday,sum\nMon,1\nTue,2", {}, "`header_row`"),
        ("day,day\nMon,Tue", {}, "twice.*`columns`.*`header_row` to 1"),
        ("day,sum\nMon,1\nsum,day\n2,Tue", {}, "Row 3 repeats the header in another order"),
        ("day,sum\nMon,1.5\nTue,2.5", {"header_row": "2"}, "Row 2 looks like data"),
        ("day,sum\nMon,1", {"header_row": "5"}, "ends before row 5"),
        ("day,sum\nMon,1", {"header_row": "none"}, "Set `columns` too"),
        ("a,b,day\nMon,1,2", {"columns": "day,sum,tax"}, "may be a header"),
        ("Mon,1,2", {"columns": "day,sum"}, "`columns`"),
    ],
)
def test_a_doubtful_header_is_refused_with_the_setting_that_resolves_it(
    read, text, settings, cause
):
    with pytest.raises(BadFile, match=cause):
        read(text, **settings)


def test_rows_keep_their_numbers_under_a_title():
    found = files.rows_of("\nNotes, more notes\nday;sum\nMon;1,5\n\nTue;2,5\n", header_row="3")
    assert [(row.number, row.cells) for row in found] == [(4, ["Mon", "1,5"]), (6, ["Tue", "2,5"])]


def test_the_cells_of_a_bad_row_stay_under_their_columns():
    found = files.rows_of("a,,b\n1,,2\n3,,4\n5,stray,6\n")
    assert (found[2].columns, found[2].cells) == (("a", "b"), ["5", "6", "stray"])


@pytest.mark.parametrize("names", ["a,a", "a,,b", '["a", 1]', '["a"', "a,sluice_row"])
def test_unusable_names_are_refused_as_a_setting(names):
    with pytest.raises(BadSetting, match="columns"):
        files.read("x", columns=names)


def test_in_one_column_a_row_that_equals_the_header_fails_alone(read):
    first, same, last = read("word\napple\nword\npear")
    assert (first, last) == ({"word": "apple"}, {"word": "pear"})
    assert "It equals the header" in same


def test_a_table_of_only_reserved_columns_is_refused(read):
    with pytest.raises(BadFile, match="only reserved columns"):
        read("sluice_id,sluice_name\nfour,Ann")


def test_a_record_of_only_reserved_fields_fails_alone():
    bad, *good = files.read('{"sluice_id": 4}\n{}\n{"a": 1}', "a.jsonl")
    assert "only reserved fields" in bad
    assert good == [{}, {"a": 1}]


def test_a_row_with_too_many_cells_fails_alone():
    bad, *good = files.read("a,b\n" + "x," * 100_000 + "\nx,y\nx,y\n", "a.csv")
    assert "more than 100,000 cells" in bad
    assert good == [{"a": "x", "b": "y"}] * 2


def test_a_header_may_end_in_very_many_tabs():
    assert files.read("a\tb" + "\t" * 90_000 + "\nx\ty\n", "a.tsv") == [{"a": "x", "b": "y"}]
