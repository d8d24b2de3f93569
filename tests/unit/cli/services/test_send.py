import io

import pytest

from sluice.aws.sqs import SqsQueue
from sluice.ports import CallFailed, SluiceError
from sluice_cli.services.progress import Advanced
from sluice_cli.services.send import Grouping, send_jobs


def send(stack, data, events, from_line=1):
    return send_jobs(stack, io.BytesIO(data), "jobs.jsonl", Grouping(), from_line, events.append)


def test_it_returns_the_count_and_reports_progress(aws, stack):
    events = []
    assert send(stack, b"1\n2\n3\n", events, from_line=2) == 2
    assert sorted(each["body"] for each in aws.messages("jobs")) == ["2", "3"]
    assert events == [Advanced("Sending", 0, 2), Advanced("Sending", 2, 2)]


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
