import base64
import csv
import json
from itertools import count

import pytest
from openpyxl import load_workbook

from sluice import Response
from sluice.jobs.job import MAX_KEPT_BYTES
from sluice.ports import Outgoing, SluiceError
from sluice.processor.kept.state import Answer, Answers, Covered
from sluice.processor.uploads.tickets import Source
from sluice_cli.services.uploads.service import UploadService
from tests.support.processor_rig import ProcessorRig, answer


def one(record):
    return {"of": record["id"]}


def indexed(call):
    if isinstance(call.data, dict):
        return answer(200, one(call.data))
    return answer(200, {"data": [one(r) | {"index": at} for at, r in enumerate(call.data)][::-1]})


@pytest.fixture
def rig(sluice, monkeypatch):
    """Makes a processor that the commands read from."""

    def make(api=indexed, **settings):
        rig = ProcessorRig(**{"keep_answers": "true", "payload": "rows"} | settings)
        rig.api.answer = api
        parts = rig.reports, rig.archive, rig.queue, rig.store, rig.parameters, 1, ""
        monkeypatch.setattr(UploadService, "of", lambda _: UploadService(*parts, rig.clock))
        return rig

    return make


@pytest.fixture
def results(sluice):
    def run(*options, key="a.csv"):
        done = sluice("upload", "results", key, *options)
        assert done.exit_code == 0, done.exception
        run.notes, run.text = done.stderr, done.stdout
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


def send(rig, ids, key="a.csv"):
    rig.send(rig.upload(key, "\n".join(["id", *ids]).encode()))
    rig.play()
    return rig


def owners(rows):
    return "".join(row["sluice_answer"]["of"] if row["sluice_answer"] else "-" for row in rows)


def test_each_row_has_its_outcome_and_its_answer(rig, results, sluice):
    send(rig(lambda c: answer(422, "no") if c.data["id"] == "b" else indexed(c)), "ab")
    first, second = results()
    assert first == {
        "sluice_row": "2",
        "sluice_outcome": "delivered",
        "sluice_status": "200",
        "sluice_answer": {"of": "a"},
        "sluice_reason": "",
        "sluice_headers": {},
        "id": "a",
    }
    assert (second["sluice_outcome"], second["sluice_reason"]) == ("failed", "HTTP 422: no")
    assert json.loads(sluice("upload", "results", "a.csv", "--json").stdout) == [first, second]


@pytest.mark.parametrize(
    ("body", "settings", "options"),
    [
        (lambda rs: [one(r) | {"index": n} for n, r in enumerate(rs)][::-1], {}, []),
        (lambda rs: {"results": [one(r) for r in rs][::-1]}, {"item_key": "id"}, []),
        (lambda rs: {"out": {"list": [one(r) for r in rs]}}, {}, ["--items", "out.list"]),
        (lambda rs: [one(r) for r in rs][::-1], {"item_key": "id"}, ["--items", "@"]),
    ],
    ids=["index", "item_key", "--items", "the key before the order"],
)
def test_a_row_of_a_batch_gets_its_own_item(rig, results, body, settings, options):
    send(rig(lambda call: answer(200, body(call.data)), batch_size="3", **settings), "abcdefg")
    assert owners(results(*options)) == "abcdefg"
    assert results.notes == ""


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ([{"of": "b"}, {"of": "a"}], []),
        ([{"index": 1}, {"index": 2}], []),
        ({"x": [{"index": 0}, {"index": 1}], "y": [{"index": 0, "n": 1}, {"index": 1}]}, []),
        ([1], ["--items", "@"]),
        ("plain text", ["--items", "@"]),
    ],
    ids=["only order", "from 1", "two lists", "too short", "not JSON"],
)
def test_items_that_cannot_be_told_apart_are_not_guessed_at(rig, results, body, options):
    send(rig(lambda _: answer(200, body), batch_size="2"), "ab")
    found = [(row["sluice_answer"], row["sluice_position"]) for row in results(*options)]
    assert found == [(body, "0"), (body, "1")]
    assert "--items" in results.notes


@pytest.mark.parametrize("batch_size", ["1", "3"])
def test_a_retried_row_gets_its_later_answer(rig, results, batch_size):
    def refusing(call):
        return answer(422) if b'"b"' in call.body or b'"f"' in call.body else indexed(call)

    made = send(rig(refusing, batch_size=batch_size), "abcdefg")
    assert owners(results()) == "a-cde-g"
    made.api.answer = indexed
    made.queue.send_many([Outgoing(each.body, each.attributes) for each in made.letters])
    made.play()
    assert owners(results()) == "abcdefg"


def test_an_item_that_the_api_failed_has_no_answer(rig, results):
    errors = 'body.data[of = "b"].{"index": index, "error": "no"}'
    made = send(rig(batch_size="3", item_errors=errors, idempotency_key="id"), "abc")
    assert owners(results()) == "a-c"
    send(made, "ca")
    assert owners(results()) == "ca"


@pytest.mark.parametrize("batch_size", ["1", "3"])
def test_a_repeated_row_gets_the_answer_of_the_record_that_was_sent(rig, results, batch_size):
    made = rig(batch_size=batch_size, idempotency_key="id")
    made.send({"id": "x"}, {"id": "y"})
    send(send(made, "abcd", "earlier.csv"), "edyeaxf")
    rows = results()
    assert owners(rows) == "edyeaxf"
    assert [row["sluice_outcome"] for row in rows].count("repeated") == 5
    for name in list(made.archive.objects):
        if name.startswith(f"answers/{made.report('earlier.csv').id}"):
            del made.archive.objects[name]
    assert owners(results()) == "e-ye-xf"
    assert "No answer is stored for 2 delivered rows" in results.notes


@pytest.mark.parametrize("batch_size", ["1", "2"])
def test_every_row_has_its_answer_after_any_kill(rig, results, batch_size):
    for number in count(1):
        made = rig(batch_size=batch_size, idempotency_key="id")
        made.send(made.upload("a.csv", b"id\na\nb\na"))
        made.invoke()
        made.kill_once_at(number, after=True)
        made.play()
        assert owners(results()) == "aba"
        if not made.kills:
            break
    assert number > 10


def test_a_file_that_is_sent_whole_has_one_answer(rig, results):
    made = rig(lambda _: Response(200, {"content-type": "x/y"}, b"\xff\n\0"), payload="bytes")
    send(made, "a")
    [row] = results()
    assert (row["file"], row["sluice_encoding"]) == (str(made.report().upload), "base64")
    assert base64.b64decode(row["sluice_answer"]) == b"\xff\n\0"


def test_the_report_counts_an_answer_above_the_limit_as_failed(rig, results):
    made = send(rig(lambda _: Response(200, {}, bytes(MAX_KEPT_BYTES + 1))), "a")
    assert (made.report().delivered, made.report().failed) == (0, 1)
    assert "larger than 32 MiB" in results()[0]["sluice_reason"]


@pytest.mark.parametrize("batch_size", ["1", "2"])
def test_numbers_keep_their_digits_and_text_stays_text(rig, results, batch_size):
    item = '{"n": 0.12345678901234567890,\n "t": "\x9b2J é\\ud83d"}'
    send(rig(lambda _: answer(200, f'[{item}, "\\ud83d"]'), batch_size=batch_size), "ab")
    assert len(results("--items", "@")) == 2
    assert '{"n": 0.12345678901234567890,' in results.text
    assert '"\\u009b2J \\u00e9\\ud83d"' in results.text


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_long_answer_continues_in_further_cells(rig, results, tmp_path, name):
    text, path = "=1+" + "x" * 70_000, tmp_path / name
    send(rig(lambda _: answer(200, text)), "a")
    counts = {"rows": 1, "answered": 1, "not_kept": 0, "shared": 0}
    assert results("-o", str(path), "--json") == [{"file": str(path), **counts}]
    if name == "out.csv":
        header, line = csv.reader(path.read_text("utf-8-sig").splitlines())
    else:
        header, line = load_workbook(path).active.values
    pieces = [cell for column, cell in zip(header, line, strict=True) if "sluice_answer" in column]
    assert max(map(len, pieces)) <= 32_767
    assert "".join(pieces) == "'" * (name == "out.csv") + text


def test_a_bad_items_expression_is_refused(rig, sluice):
    send(rig(), "a")
    error = sluice("upload", "results", "a.csv", "--items", "a[").exception
    assert isinstance(error, SluiceError)
    assert "--items must be" in str(error)


def test_answers_are_read_from_s3(sluice, uploads, results):
    report = uploads.add("a.csv", "id\na\nb\n")
    stored = Answer(0, 200, {}, (Covered("k", 3, 0),))
    Answers(uploads.archive).save([Source("k", report.id, 3)], stored, b'{"of": "b"}')
    assert owners(results()) == "-b"
    assert "2 rows waiting" in results.notes
