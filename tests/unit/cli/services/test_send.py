import gzip
import io
import json

import pytest

from sluice.aws.sqs import SqsQueue
from sluice.aws.ssm import SsmParameters
from sluice.ports import CallFailed, SluiceError
from sluice.processor.batches import bundles
from sluice_cli.services.progress import Advanced, Note
from sluice_cli.services.send import Grouping, send_jobs
from sluice_cli.services.stack import Stack
from tests.support.files import workbook
from tests.support.processor_rig import ProcessorRig


def send(stack, data, events, from_line=1):
    return send_jobs(stack, io.BytesIO(data), "jobs.jsonl", Grouping(), from_line, events.append)


def test_it_returns_the_count_and_reports_progress(aws, stack):
    events = []
    assert send(stack, b"1\n2\n3\n", events, from_line=2) == 2
    assert sorted(each["body"] for each in aws.messages("jobs")) == ["2", "3"]
    assert events == [Advanced("Sending", 0, 2), Advanced("Sending", 2, 2)]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.json", b'[{"n": "x"}, {"n": "y"}]'),
        ("Standard input", b'[\n {"n": "x"},\n {"n": "y"}\n]'),
        ("Standard input", gzip.compress(b'{"n": "x"}\n{"n": "y"}', mtime=0)),
        ("a.csv", b"Title\nn\nx\ny"),
        pytest.param("a.xlsx", workbook(["Title"], ["n"], ["x"], ["y"]), id="workbook"),
    ],
)
def test_it_reads_each_format_with_the_settings_of_the_stack(aws, stack, name, data):
    aws.configure("processor", header_row="2")
    assert send_jobs(stack, io.BytesIO(data), name, Grouping()) == 2
    assert sorted(json.loads(each["body"])["n"] for each in aws.messages("jobs")) == ["x", "y"]


def test_a_line_that_is_a_list_is_one_job(aws, stack):
    assert send(stack, b'[{"n": 1}, {"n": 2}]\n', []) == 1


def test_a_bad_line_leaves_nothing_sent(aws, stack):
    with pytest.raises(SluiceError, match=r"jobs\.jsonl, line 2"):
        send(stack, b"1\noops\n", [])
    assert aws.messages("jobs") == []


def test_a_failed_send_says_where_to_carry_on(stack, monkeypatch):
    def refuse(*_):
        raise CallFailed("SQS is down")

    events = []
    monkeypatch.setattr(SqsQueue, "send_many", refuse)
    with pytest.raises(CallFailed):
        send(stack, b"1\n2\n3\n", events, from_line=2)
    assert events[-1].text.endswith("--from-line 2")


@pytest.fixture
def rig(aws, monkeypatch):
    """A FIFO processor that sends batches of three."""
    aws.configure("processor", batch_size="3")
    rig = ProcessorRig(fifo=True, batch_size="3")
    monkeypatch.setattr(Stack, "queue", lambda *_: rig.queue)
    return rig


def lines(jobs):
    return "".join(f"{json.dumps(job)}\n" for job in jobs).encode()


def test_interleaved_groups_fill_their_own_bundles_in_order(stack, rig):
    jobs = [{"to": "ab"[n % 2], "n": n} for n in range(12)]
    assert send_jobs(stack, io.BytesIO(lines(jobs)), "", Grouping(expression="to")) == 12
    assert [each.sent.group for each in rig.queue.history] == ["a", "a", "b", "b"]
    rig.play()
    batches = sorted(rig.delivered, key=lambda batch: batch[0]["to"])
    assert batches == [jobs[0:6:2], jobs[6::2], jobs[1:6:2], jobs[7::2]]


def test_the_same_file_sent_twice_is_delivered_twice(stack, rig):
    for _ in range(2):
        send(stack, b"1\n2\n3\n", [])
    rig.play()
    assert rig.delivered == [[1, 2, 3], [1, 2, 3]]


@pytest.mark.parametrize(
    "job", [{"Event": "s3:TestEvent"}, "x" * bundles.MAX_BODY_BYTES], ids=["event", "large"]
)
def test_a_line_that_cannot_be_bundled_goes_alone_in_its_place(stack, rig, job):
    send(stack, lines([1, 2, job, 4, 5]), [])
    bodies = [each.sent.body for each in rig.queue.history]
    assert bodies == ["1\t1\n2\t2\n", json.dumps(job), "4\t4\n5\t5\n"]


def test_a_recipe_gives_the_size_of_the_bundles(aws, stack):
    aws.configure("processor", vendor="hubspot")
    assert send(stack, lines(range(250)), []) == 250
    assert sorted(each["body"].count("\n") for each in aws.messages("jobs")) == [50, 100, 100]


def test_carrying_on_after_a_failure_sends_what_is_left_of_every_group(stack, rig, monkeypatch):
    data, events = lines({"to": n % 7, "n": n} for n in range(1000)), []
    grouping, send_many = Grouping(expression="to"), rig.queue.send_many

    def fail_after_one_step(messages):
        if rig.queue.history:
            raise CallFailed("SQS is down")
        send_many(messages)

    with monkeypatch.context() as patch:
        patch.setattr(rig.queue, "send_many", fail_after_one_step)
        with pytest.raises(CallFailed):
            send_jobs(stack, io.BytesIO(data), "", grouping, 1, events.append)
    send_jobs(stack, io.BytesIO(data), "", grouping, int(events[-1].text.split()[-1]))
    rig.play()
    assert sorted(job["n"] for batch in rig.delivered for job in batch) == list(range(1000))


def test_a_caller_who_may_not_read_the_settings_sends_each_job_by_itself(stack, rig, monkeypatch):
    def refuse(*_):
        raise CallFailed("Access is denied", "AccessDeniedException")

    events = []
    monkeypatch.setattr(SsmParameters, "read", refuse)
    assert send(stack, b"1\n2\n", events) == 2
    assert [each.sent.body for each in rig.queue.history] == ["1", "2"]
    assert [each.is_warning for each in events if isinstance(each, Note)] == [True]
