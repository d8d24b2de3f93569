import json
import time

import boto3
import pytest

from sluice.aws.claims import REMEMBER_FOR, DynamoClaims
from sluice.jobs.keys import chosen_key
from sluice.processor.uploads.state import DELIVERED, REPEATED
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.find import run
from sluice_cli.services.stack import Stack
from tests.support.inspector_rig import InspectorRig
from tests.support.stacks import dead_letter_service
from tests.support.stored_uploads import failure, orders


@pytest.fixture
def find(sluice):
    return lambda *arguments: json.loads(sluice("find", *arguments, "--json").stdout)


@pytest.fixture
def letters(monkeypatch):
    def collect(*bodies):
        rig = InspectorRig()
        monkeypatch.setattr(DeadLetterService, "of", lambda _: dead_letter_service(rig.ports()))
        for body in bodies:
            rig.clock.sleep(60)
            rig.redrive(body)
            rig.round()
        return rig

    return collect


def outcomes(found):
    return [(each["kind"], each["row"], each["outcome"]) for each in found["matches"]]


def test_a_row_is_found_in_each_upload_with_what_became_of_it(sluice, find, uploads):
    for result in (DELIVERED, REPEATED, failure("ann@example.com is taken")):
        uploads.settle(uploads.add("a.csv", orders(1300)), {1234: result})
    uploads.add("b.csv", orders(1300), state="cancelled")
    uploads.add("c.jsonl", '{"id": "A1234", "password": "hunter2"}', state="paused")
    assert outcomes(find("a1234")) == [
        ("row", 1, "waiting"),
        *(("row", 1236, each) for each in ("cancelled", "failed", "repeated", "delivered")),
    ]
    text = sluice("find", "A1234").stdout
    assert "Row 1 of s3://inbox/c.jsonl: waiting, as the upload is paused" in text
    assert "is taken" in text
    for secret in ("ann@example.com", "hunter2"):
        assert secret not in text + json.dumps(find("A1234"))


def test_an_upload_is_found_by_its_key_or_id_and_a_row_by_its_job_key(find, uploads):
    whole = uploads.settle(uploads.add("in/scan-77.pdf", rows=1), {0: failure("Too blurred")})
    report = uploads.add("a.csv", orders(3))
    for typed in ("scan-77", whole.id, whole.short_id):
        [match] = find(typed)["matches"]
        assert (match["upload"]["failed"], match["cause"]) == (1, "Too blurred")
    assert outcomes(find(f"{report.id}.3")) == [("row", 3, "waiting")]
    assert run.WHOLE_FILES in find("x")["not_searched"]


def test_an_old_upload_is_searched_only_while_it_is_open_or_with_more_days(aws, find, uploads):
    uploads.add("ended.csv", orders(1), state="cancelled")
    uploads.add("open.csv", orders(1))
    aws.sleep(8 * 86400)
    assert outcomes(found := find("A0")) == [("row", 2, "waiting")]
    assert "more than 7 days ago" in found["not_searched"][0]
    assert len(find("A0", "--days", "9")["matches"]) == 2


def test_a_job_is_found_by_its_key_until_that_is_forgotten(aws, find):
    claims = DynamoClaims(boto3.client("dynamodb"), "processor")
    claims.claim("A 1", 60)
    claims.finish(chosen_key("id", {"id": "B 2"}))
    assert outcomes(find("A 1")) == [("job", None, "waiting")]
    [done] = find("B 2")["matches"]
    assert done["outcome"] == "delivered"
    assert done["at"].startswith(time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time())))
    aws.sleep(61)
    assert outcomes(find("A 1")) == []
    aws.sleep(REMEMBER_FOR)
    assert outcomes(find("B 2")) == []


def test_a_read_file_is_not_taken_for_a_delivered_job(find, uploads):
    report = uploads.add("a.csv", orders(1))
    DynamoClaims(boto3.client("dynamodb"), "processor").finish(report.id)
    assert outcomes(find(report.id)) == [("upload", None, "sending")]


def test_many_rows_do_not_hide_a_letter(sluice, find, uploads, letters):
    uploads.add("a.csv", orders(30))
    rig = letters('{"note": "Name", "password": "hunter2"}', "other")
    found = find("name", "--limit", "2")
    assert [each["kind"] for each in found["matches"]] == ["row", "row", "letter"]
    assert found["has_more"]
    assert found["matches"][-1]["group"] in [group.id for group in rig.groups]
    assert "hunter2" not in sluice("find", "name").stdout


def test_only_the_newest_letters_are_read_and_it_says_so(find, letters, monkeypatch):
    monkeypatch.setattr(run, "MAX_LETTERS", 2)
    letters("x old", "x newer", "x newest")
    found = find("x")
    assert [each["content"] for each in found["matches"]] == ["x newest", "x newer"]
    assert "Dead letters before the newest 2." in found["not_searched"]


def test_what_cannot_be_read_is_named_and_the_rest_is_searched(sluice, uploads):
    report = uploads.add("a.csv", orders(2001))
    uploads.archive.delete_many([f"uploads/{report.id}/0000{n}.json" for n in (0, 1)])
    result = sluice("find", "A2000")
    assert "Row 2002 of" in result.stdout
    assert result.stderr.count("Some rows of s3://inbox/a.csv") == 1
    assert "not complete" in str(result.exception)


def test_a_stack_of_the_first_release_without_an_inspector_is_searched(stack, find, monkeypatch):
    monkeypatch.setattr(Stack, "variables_of", lambda *_: {"TABLE_NAME": "processor"})
    del stack.outputs["InspectorName"]
    first, _, last = find("x")["not_searched"]
    assert "keeps no reports" in first
    assert last == "Dead letters, as the inspector is switched off."
