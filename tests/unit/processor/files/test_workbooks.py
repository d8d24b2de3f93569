from contextlib import suppress
from datetime import date, datetime, time, timedelta
from random import Random

import pytest
from openpyxl.utils.datetime import MAC_EPOCH

from sluice.processor.files import parts, workbooks
from sluice.processor.files.rows import BadFile
from tests.support.files import read, rows_of, workbook, workbook_of_xml, zipped

HEADER = '<row><c t="inlineStr"><is><t>a</t></is></c><c t="str"><v>b</v></c></row>'
CELLS = [
    (7, "7"),
    (0.1 + 0.2, "0.3"),
    (1e-7, "0.0000001"),
    (4006381333931, "4006381333931"),
    (True, "TRUE"),
    ("#N/A", "#N/A"),
    (" 007 ", " 007 "),
    ((501, "00000"), "00501"),
    ((12345678, "000-00-0000"), "012-34-5678"),
    ((5550123, "[<=9999999]###-####;(###) ###-####"), "555-0123"),
    ((2125550123, "[<=9999999]###-####;(###) ###-####"), "(212) 555-0123"),
    ((42, '"INV-"0000'), "INV-0042"),
    ((0.075, "0.0%"), "7.5%"),
    ((1.005, "0.00"), "1.01"),
    ((-0.004, "0.00"), "0.00"),
    ((-5, "0.00;[Red]0.00"), "-5.00"),
    ((-5, "[Red][<0]0.0;0"), "-5.0"),
    ((1.5, "0.0#"), "1.5"),
    ((-1234.5, "#,##0.00 [$€-407]"), "-1,234.50 €"),
    ((-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)'), "($1,234.50)"),
    ((0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"_);_(@_)'), "-"),
    ((2500000, '0.0,,"M"'), "2.5M"),
    ((6.02e23, "0.00E+00"), "6.02E+23"),
    ((3, 'General" days"'), "3 days"),
    ((1250.5, "#,##0.00 USD"), "1,250.50 USD"),
    ((99.5, "0.00 CHF"), "99.50 CHF"),
    ((12.5, "0.0 mm"), "12.5 mm"),
    ((3, "General days"), "3 days"),
    ((time(0, 1, 2, 500_000), "mm:ss.000"), "00:01:02.500"),
    ((1.25, "# ?/?"), "1.25"),
    ((date(2026, 2, 1), "dd/mm/yy"), "2026-02-01"),
    ((date(2026, 2, 1), "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy"), "2026-02-01"),
    (datetime.fromisoformat("2026-02-01T14:30"), "2026-02-01T14:30:00"),
    (datetime.fromisoformat("2026-02-01T00:00"), "2026-02-01T00:00:00"),
    ((time(14, 30), "h:mm AM/PM"), "14:30:00"),
    (timedelta(hours=36), "36:00:00"),
    ((1e9, "yyyy-mm-dd"), "1000000000"),
]


@pytest.mark.parametrize(
    "adjust",
    [
        lambda book: None,
        lambda book: setattr(book, "epoch", MAC_EPOCH),
        lambda book: setattr(book, "iso_dates", True),
    ],
    ids=["1900", "1904", "strict"],
)
def test_a_cell_is_read_as_it_is_shown_and_a_date_in_iso_form(adjust):
    content = workbook(["value"], *([cell] for cell, _ in CELLS), adjust=adjust)
    assert [record["value"] for record in read(content)] == [text for _, text in CELLS]


def test_merged_hidden_and_missing_cells_are_read_as_an_export_has_them():
    def adjust(book):
        book.active.merge_cells("A3:A4")
        book.active.row_dimensions[4].hidden = True
        book.active["XFD9"].number_format = "0.0"

    content = workbook(["a", "b", "c"], [], ["x", None, 1], [None, 2], adjust=adjust)
    found = [(row.number, row.cells) for row in rows_of(content)]
    assert found == [(3, ["x", "", "1"]), (4, ["", "2", ""])]


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("=1+1", "Cell B2 is a formula with no saved result"),
        (4111111111111111, "15 digits"),
        ((46000, "QQ"), "a number format that Sluice cannot read"),
    ],
)
def test_a_cell_whose_value_is_unknown_fails_its_row(cell, problem):
    bad, good = read(workbook(["a", "b"], ["x", cell], ["y", 1]))
    assert problem in bad
    assert good == {"a": "y", "b": "1"}


def test_a_formula_gives_its_saved_result():
    row = '<row><c><f>1-1</f><v>0</v></c><c t="str"><f>""</f><v></v></c></row>'
    assert read(workbook_of_xml(HEADER + row)) == [{"a": "0", "b": ""}]


@pytest.mark.parametrize("in_memory", [1, 100])
def test_shared_strings_are_read_from_memory_or_from_disk(in_memory, monkeypatch):
    monkeypatch.setattr(parts, "STRINGS_IN_MEMORY", in_memory)
    monkeypatch.setattr(parts, "BLOCK", 7)
    strings = (
        "<si><t>_x005F_x0041_ _x000D__xD83D__xDE00_</t></si><si/>"
        "<si><r><rPr><b/></rPr><t>東</t></r><r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>"
    )
    row = '<row r="5"><c t="s"><v>2</v></c><c r="B5" t="s"><v>0</v></c></row>'
    assert read(workbook_of_xml(HEADER + row, strings)) == [{"a": "東京", "b": "_x0041_ \r😀"}]


def test_the_sheet_is_the_only_visible_one_with_cells_or_else_must_be_named():
    def hide(book):
        book["Old"].sheet_state = "hidden"

    sheets = {"Empty": [], "Old": [["a"], ["old"]], "New": [["a"], ["new"]]}
    assert read(workbook(adjust=hide, **sheets)) == [{"a": "new"}]
    assert read(workbook(adjust=hide, **sheets), sheet="old") == [{"a": "old"}]
    assert read(workbook(**sheets), sheet="3") == [{"a": "new"}]
    with pytest.raises(BadFile, match=r"several sheets: 'Old', 'New'.*`sheet`"):
        read(workbook(**sheets))
    with pytest.raises(BadFile, match="no sheet 'Other'"):
        read(workbook(["a"], ["x"]), sheet="Other")


REFUSED = {
    "zip archive": zipped({"a.csv": "a,b"}),
    ".ods": zipped({"mimetype": "", "content.xml": ""}),
    "are empty": workbook(),
    "cut off": workbook(["a"])[:-100],
    "damaged": workbook_of_xml(HEADER, before='<!DOCTYPE x [<!ENTITY e "e">]>'),
    "or damaged": workbook_of_xml(f'{HEADER}<row><c t="s"><v>9</v></c></row>'),
    "Save it again": workbook_of_xml(f'{HEADER}<row r="1"/>'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_a_sound_workbook_is_refused(cause):
    with pytest.raises(BadFile, match=cause):
        read(REFUSED[cause], "a.xlsx")


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (parts, "MAX_UNPACKED_BYTES", "It unpacks to more"),
        (parts, "MAX_STRINGS_BYTES", "Its texts unpack to more"),
        (parts, "MAX_ELEMENT_BYTES", "One of its rows"),
        (workbooks, "MAX_FILE_BYTES", "As CSV it would be larger"),
        (workbooks, "MAX_LINE", "Row 2 has more"),
    ],
)
def test_a_small_workbook_cannot_unpack_without_limit(module, limit, cause, monkeypatch):
    monkeypatch.setattr(module, limit, 50_000)
    row = '<row><c t="s"><v>0</v></c></row>'
    with pytest.raises(BadFile, match=cause):
        read(workbook_of_xml(HEADER + row, f"<si><t>{'x' * 200_000}</t></si>"))


def test_a_damaged_byte_never_changes_a_row_or_escapes_as_another_error():
    content, random = workbook(["a", "b"], ["x", 1.5]), Random(0)
    for _ in range(400):
        damaged = bytearray(content)
        damaged[random.randrange(4, len(content))] ^= 1 << random.randrange(8)
        with suppress(BadFile):
            assert read(bytes(damaged)) == [{"a": "x", "b": "1.5"}]


def test_a_sheet_that_is_nested_very_deeply_is_refused():
    with pytest.raises(BadFile, match="damaged"):
        read(workbook_of_xml(HEADER + "<x>" * 50_000 + "</x>" * 50_000))
