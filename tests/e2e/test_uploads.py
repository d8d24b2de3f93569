"""An upload's report, from the commands' side, with the template's own permissions."""

import json

import pytest

from sluice.ports import Depth
from sluice_cli.local import sam
from sluice_cli.local.api import Answer, serving
from tests.support.stacks import admin_inbox, put_settings, sluice
from tests.support.waiting import eventually

BODY = '{"id": id, "quantity": $number(quantity)}'


class Operator:
    def __init__(self, stack, api, blocked):
        self.stack, self.api, self.blocked = stack, api, blocked

    def run(self, *arguments):
        result = sluice(*arguments, "--stack", self.stack.name, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def upload(self, name, text):
        bucket = self.stack.output("InboxBucketName")
        self.stack.session.client("s3").put_object(Bucket=bucket, Key=f"in/{name}", Body=text)

    def report(self, name, **expected):
        def found():
            result = sluice("upload", "show", name, "--stack", self.stack.name, "--json")
            report = json.loads(result.stdout or "{}")
            return report if expected.items() <= report.items() else None

        return eventually(found, f"{name} to have {expected}")

    def stored(self, prefix):
        ids = (json.loads(call.body)["id"] for call in self.api.accepted())
        return [each for each in ids if each.startswith(prefix)]

    def wait_for_an_empty_queue(self):
        jobs = self.stack.queue(self.stack.output("JobQueueUrl"))
        eventually(lambda: jobs.depth() == Depth(0, 0), "an empty queue")


@pytest.fixture(scope="module")
def operator(emulator, built):
    blocked = set()

    def decide(call):
        is_blocked = json.loads(call.body)["id"] in blocked
        return Answer(422, body=b"Blocked") if is_blocked else Answer(body=call.body)

    with serving(decide) as api:
        settings = {"url": api.url, "rate": "3/s", "payload": "rows", "body": BODY}
        put_settings(emulator, "uploads", "processor", keep_answers="true", **settings)
        overrides = ["EnableInvalidator=false", "InboxPrefix=in/"]
        stack = sam.deploy(emulator, built, "uploads", "--parameter-overrides", *overrides)
        yield Operator(stack, api, blocked)


def test_failed_rows_are_reported_found_corrected_and_retried(operator, tmp_path):
    admins, rejects = admin_inbox(operator.stack), tmp_path / "rejects.csv"
    operator.blocked.add("A3")
    operator.upload("a.csv", "id,quantity\nA1,1\nA2,two\nA3,3\nA4,4\n")
    first = operator.report("a.csv", state="finished", rows=4, delivered=2, failed=2, waiting=0)
    assert {"cause": "HTTP 422: Blocked", "rows": 1, "row": 4} in first["causes"]

    def summaries():
        notices = admins.receive(wait=1, visibility_timeout=600)
        return [each for each in notices if "2 of its 4 rows failed" in each.body]

    def letter_of_a3():
        operator.stack.run_round("Inspector")
        matches = operator.run("find", "a3")["matches"]
        return matches if any(each["kind"] == "letter" for each in matches) else None

    eventually(summaries, "the summary")
    row, letter = eventually(letter_of_a3, "the letter")
    assert (row["row"], row["outcome"], row["upload"]["id"]) == (4, "failed", first["id"])

    assert operator.run("upload", "rejects", "a.csv", "-o", str(rejects))["failed"] == 2
    header, a2, _ = rejects.read_text(encoding="utf-8").splitlines(keepends=True)
    operator.upload("a.csv", header + a2.replace('"two"\n', '"2"\n'))
    operator.report("a.csv", state="finished", rows=1, delivered=1)

    operator.blocked.clear()
    assert sluice("dlq", "retry", letter["group"], "--stack", "uploads").returncode == 0
    operator.report(first["id"][:10], delivered=3, failed=1)
    assert [each["outcome"] for each in operator.run("find", "A3")["matches"]] == ["delivered"]
    answers = [row["sluice_answer"] for row in operator.run("upload", "results", first["id"])]
    assert [each and each["id"] for each in answers] == ["A1", "", "A3", "A4"]
    assert sorted(operator.stored("A")) == ["A1", "A2", "A3", "A4"]


def test_one_upload_is_paused_resumed_and_cancelled_while_another_goes_through(operator):
    operator.upload("long.csv", "id,quantity\n" + "".join(f"L{n},1\n" for n in range(2000)))
    eventually(lambda: operator.stored("L"), "the first row")
    assert operator.run("upload", "pause", "long.csv")["state"] == "paused"
    operator.upload("short.csv", "id,quantity\nS1,1\n")
    operator.report("short.csv", state="finished", delivered=1)
    operator.wait_for_an_empty_queue()
    before = len(operator.stored("L"))
    [listed] = operator.run("status")["processor"]["uploads"]
    assert (listed["state"], listed["delivered"]) == ("paused", before)

    operator.run("upload", "resume", "long.csv")
    eventually(lambda: operator.run("upload", "show", "long.csv")["finishes_at"], "a finish time")
    assert operator.run("upload", "cancel", "long.csv", "--yes")["state"] == "cancelled"
    operator.wait_for_an_empty_queue()
    stored = operator.stored("L")
    assert before < len(stored) == len(set(stored))
    operator.report("long.csv", delivered=len(stored), cancelled=2000 - len(stored), waiting=0)
