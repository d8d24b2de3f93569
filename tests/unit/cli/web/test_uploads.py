import io
import re
from urllib.parse import quote

import boto3
import pytest

from sluice.processor.uploads.state import REPEATED
from sluice_cli.services.uploads.service import UploadService
from tests.support.console import links, words
from tests.support.samples import BUCKET
from tests.support.stored_uploads import failure, orders


def address_of(report):
    return f"/uploads/{quote(report.name)}"


def inbox():
    s3 = boto3.client("s3")
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=BUCKET).get("Contents", [])]
    return {key: s3.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys}


def drop(web, content, name="orders.csv"):
    return web.post("/uploads", file=(io.BytesIO(content), name), back="/uploads")


def test_failed_rows_are_masked_and_paged_past_any_number_of_repeats(web, uploads, monkeypatch):
    monkeypatch.setattr("sluice_cli.services.uploads.views.RESULTS_READ", 30)
    failed = {n: failure(f"Row <{n}> of ann@example.com") for n in [*range(25), 99]}
    report = uploads.add("a.csv", orders(100))
    uploads.settle(report, dict.fromkeys(range(25, 99), REPEATED) | failed)
    address, seen = address_of(report), []
    while address:
        page = web.get(address)
        assert "ann@" not in page.text
        seen += re.findall(r"Row <(\d+)>", words(page).partition("Why it failed")[2])
        address = next((e for e in links(page) if re.search(r"\?after=", e)), None)
    assert seen == list(map(str, failed))


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_the_rejects_are_a_download(web, uploads, suffix):
    report = uploads.settle(uploads.add("a.csv", orders(3)), {1: failure()})
    [address] = [e for e in links(web.get(address_of(report))) if f"rejects.{suffix}" in e]
    answer = web.get(address)
    assert answer.headers["Content-Disposition"].startswith("attachment")
    assert answer.data.startswith(b"PK") if suffix == "xlsx" else b"Name 1" in answer.data


def test_an_upload_is_paused_resumed_and_cancelled(web, stack, uploads):
    address = address_of(uploads.add("a.csv", orders(3)))
    for verb, state in [("pause", "paused"), ("resume", "sending"), ("cancel", "cancelled")]:
        web.post(f"{address}/{verb}")
        assert UploadService.of(stack).find("a.csv").state == state
        assert "a.csv Arrived" in words(web.get("/uploads", state=state))
    assert "there is nothing to resume" in words(web.post(f"{address}/resume"))
    assert "No upload matches" in words(web.get("/uploads", state="sending"))


@pytest.mark.parametrize("name", ["x", "a|b", "0" * 32 + "|none"])
def test_an_unknown_upload_is_explained(web, name):
    assert "There is no such upload" in words(web.get(f"/uploads/{name}"))


def test_a_dropped_file_is_previewed_without_secrets_and_uploaded_as_it_is(aws, web, stack):
    aws.configure(
        "processor", payload="rows", body='{"n": $number(n)}', auth="bearer hunter2-token"
    )
    stack.parameters["InboxPrefix"] = "in/"
    content = "\ufeffn\r\n1\r\nx\r\n".encode()
    proposal = drop(web, content, "../Zoë #1.csv")
    assert re.search(r'Row 3 would fail.*Request 1 of 1.*\{"n": ?1\}', words(proposal))
    assert "hunter2" not in proposal.text
    assert (inbox(), aws.api.calls) == ({}, [])
    web.confirm(proposal)
    assert inbox() == {"in/Zoë #1.csv": content}
    assert "already has a file of this name" in words(drop(web, content, "Zoë #1.csv"))


@pytest.mark.parametrize("change", ["settings", "inbox"])
def test_a_preview_that_is_out_of_date_is_shown_again_before_any_upload(aws, web, change):
    proposal = drop(web, b"n\n1")
    if change == "settings":
        aws.configure("processor", payload="rows")
    else:
        aws.upload("orders.csv", b"theirs")
    before, again = inbox(), web.confirm(proposal)
    assert "changed since the last preview" in words(again)
    assert inbox() == before
    web.confirm(again)
    assert inbox() == {"orders.csv": b"n\n1"}


def test_a_whole_key_finds_only_itself_and_a_part_finds_every_key_that_has_it(web, uploads):
    for key in ("a.csv", "shop/Data.csv", "b.csv"):
        uploads.add(key)
    assert words(web.get("/uploads", key="a.csv")).count(".csv Arrived") == 1
    assert "shop/Data.csv Arrived" in words(web.get("/uploads", key="data"))


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.txt", b"n\n1", "does not end in .csv"),
        ("a" * 1100 + ".csv", b"n\n1", "The name is too long"),
        ("a.csv", b"n\n\xff", "would be refused"),
        ("", b"", "Choose a file"),
    ],
    ids=["suffix", "name", "encoding", "none"],
)
def test_a_file_that_cannot_work_is_not_offered(aws, web, stack, name, content, reason):
    aws.configure("processor", payload="rows")
    stack.parameters["InboxSuffix"] = ".csv"
    answer = drop(web, content, name)
    assert reason in words(answer)
    assert "/confirm" not in answer.text


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "The file has not been read yet"),
        ({"state": "refused", "reason": "It is empty."}, "It is empty. No row was sent."),
        ({"rows": 1}, "File, sent whole 1"),
    ],
)
def test_an_upload_without_rows_says_why(web, uploads, fields, expected):
    assert expected in words(web.get(address_of(uploads.add("a.bin", **fields))))
    assert "a.bin Arrived" in words(web.get("/uploads"))
