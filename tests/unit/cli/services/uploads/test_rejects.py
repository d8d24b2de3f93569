import csv

import pytest

from sluice.ports import SluiceError
from sluice.processor.uploads.state import DELIVERED, REPEATED
from sluice_cli.services.uploads.rejects import CANCELLED, Written, write_rejects
from tests.support.stored_uploads import failure, orders


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_failed_rows_are_written_unmasked_and_cancelled_ones_on_request(service, stored, tmp_path):
    results = {0: DELIVERED, 1: failure("ann@example.com is taken"), 2: REPEATED}
    report = service.cancel(stored.settle(stored.add("a.csv", orders(4)), results))
    path = tmp_path / "out.csv"
    assert write_rejects(service, report, path) == Written(1, 0)
    assert read(path) == [
        {"sluice_row": "3", "sluice_reason": results[1].cause, "id": "A1", "name": "Name 1"}
    ]
    assert write_rejects(service, report, path, with_cancelled=True) == Written(1, 1)
    assert [row["sluice_reason"] for row in read(path)] == [results[1].cause, CANCELLED]


def test_with_no_failed_rows_an_older_file_is_replaced(service, stored, tmp_path):
    (path := tmp_path / "out.csv").write_text("id\nold\n")
    assert write_rejects(service, stored.add("a.csv", orders(2)), path) == Written(0, 0)
    assert read(path) == []


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_failure_leaves_the_older_file_and_nothing_else(service, stored, tmp_path, name):
    report = stored.settle(stored.add("a.csv", orders(1500)), {0: failure(), 1400: failure()})
    service.archive.delete_many([f"uploads/{report.id}/00001.json"])
    (path := tmp_path / name).write_text("older")
    with pytest.raises(SluiceError, match="lacks"):
        write_rejects(service, report, path)
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {name: "older"}


@pytest.mark.parametrize(
    ("name", "problem"),
    [("out.pdf", r"out\.pdf must end in"), ("no/out.csv", "no folder"), (".", "ordinary file")],
)
def test_a_path_that_cannot_be_written_is_refused(service, stored, tmp_path, name, problem):
    with pytest.raises(SluiceError, match=problem):
        write_rejects(service, stored.add("a.csv", orders(1)), tmp_path / name)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [({}, "has not read"), ({"rows": 1}, "sent whole"), ({"state": "refused"}, "refused")],
)
def test_an_upload_without_rows_says_why(service, stored, tmp_path, fields, problem):
    with pytest.raises(SluiceError, match=problem):
        write_rejects(service, stored.add("a", **fields), tmp_path / "out.csv")
