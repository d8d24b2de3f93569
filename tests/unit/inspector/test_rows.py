import json

import pytest

from sluice.inspector import digest, sample
from sluice.letters import ROW, TICKET, Cause, DeadLetters
from sluice.ports import CallFailed, Message, Upload
from sluice.processor.payload import RowOrigin
from tests.support.inspector_rig import InspectorRig
from tests.support.samples import texts


def origin(number, key="orders.csv"):
    return RowOrigin("upload", Upload("inbox", key), number).as_attributes()


def with_letters(rig, *attributes):
    for each in attributes:
        rig.clock.sleep(1)
        message = Message(f"m{rig.clock.now}", "", '{"id": 1}', rig.clock.now, each)
        cause = Cause("http-422", "HTTP 422: no such customer", status=422)
        DeadLetters(rig.dlq, None, "processor").send(message, rig.source, cause, rig.clock.now)
    return rig


@pytest.mark.parametrize("sampled", [False, True])
def test_the_digest_names_the_first_rows(sampled):
    rig = with_letters(InspectorRig(sampled=sampled), *map(origin, [17, 240, 1093, 1100, 1101]))
    rig.round()
    assert "Rows:   s3://inbox/orders.csv, rows 17, 240, 1093 (and 2 more)\n" in rig.notices[0]


def test_rows_change_neither_a_groups_id_nor_what_is_stored():
    plain, rows = with_letters(InspectorRig(), {}), with_letters(InspectorRig(), origin(2))
    for rig in (plain, rows):
        rig.round()
    key = f"groups|{plain.groups[0].id}"
    assert rows.index.items[key].text == plain.index.items[key].text
    assert "rows" not in json.loads(rows.index.items[key].text)
    assert "Rows:" not in plain.notices[0]


def test_show_and_export_name_each_letters_row(dlq):
    rig = with_letters(InspectorRig(), origin(2), {}, origin(9, "new\norders.csv"))
    rig.round()
    group = rig.groups[0].id
    shown = " ".join(dlq(rig, "show", group).split())
    assert "s3://inbox/new orders.csv, row 9; s3://inbox/orders.csv, row 2 (and 1 more)" in shown
    letters = json.loads(dlq(rig, "show", group, "--json"))["letters"]
    assert [each.get("row") for each in letters] == [2, None, 9]
    lines = map(json.loads, dlq(rig, "export", group).splitlines())
    assert [(each.get("file"), each.get("row")) for each in lines] == [
        ("s3://inbox/orders.csv", 2),
        (None, None),
        ("s3://inbox/new\norders.csv", 9),
    ]


def test_a_peek_names_rows():
    rig = with_letters(InspectorRig(), origin(2))
    [group] = sample.peek(rig.dlq, rig.dlq_arn, 10, 60)
    assert digest.facts(group)[-1] == "Rows:   s3://inbox/orders.csv, row 2"


@pytest.mark.parametrize("text", ["x", "[]", '{"row": 2}', '{"upload": 1, "row": "two"}'])
def test_an_unreadable_attribute_names_no_row(text):
    rig = with_letters(InspectorRig(), texts(**{ROW: text}))
    rig.round()
    assert "Rows:" not in rig.notices[0]


def test_the_digest_is_sent_if_the_archive_cannot_be_read():
    def failing_reads(name, call):
        if name == "get":
            raise CallFailed("S3 is down")
        return call()

    rig = with_letters(InspectorRig(), origin(2))
    rig.round(failing_reads)
    assert "no such customer" in rig.notices[0]


@pytest.mark.parametrize("edit", [{}, {"attributes": {}}], ids=["kept", "removed"])
def test_a_corrected_row_keeps_its_ticket(edit, dlq, tmp_path):
    rig, path = with_letters(InspectorRig(), origin(2) | texts(**{TICKET: "t"})), tmp_path / "e"
    rig.round()
    line = json.loads(dlq(rig, "export", rig.groups[0].id))
    path.write_text(json.dumps(line | {"body": '{"id": 2}'} | edit))
    dlq(rig, "retry", "--from", str(path))
    assert [(each.body, each.attributes) for each in rig.returned] == [
        ('{"id": 2}', texts(**{TICKET: "t"}))
    ]
