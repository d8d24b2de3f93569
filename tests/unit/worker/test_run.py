"""One worker on a virtual clock. tests/e2e/test_worker.py runs real processes."""

import subprocess
import sys
from threading import Event

import pytest

from sluice import GiveUp, Retry
from sluice.letters import LABEL, DeadLetters
from sluice.ports import Attribute, CallFailed
from sluice.worker import run
from sluice.worker.ports import Ports
from tests.support.job_queue import JobQueue
from tests.support.timeline import Timeline


def work(queue, function, dead_letters=None, failures=0):
    """Works until a poll finds nothing. Returns how many messages each poll asked for."""
    stop, asked = Event(), []
    stop.wait = lambda _: None

    def poll(wait, visibility_timeout, most):
        asked.append(most)
        if len(asked) <= failures:
            raise CallFailed("no")
        if not (messages := queue.receive(wait=wait, visibility_timeout=visibility_timeout)):
            stop.set()
        return messages

    letters = dead_letters and DeadLetters(dead_letters, None, "worker")
    ports = Ports(queue._clock, lambda: 0.5, queue, poll, 30, letters, None)
    run.run(ports, run.Policy(3, 10), function, stop)
    return asked


def give_up(job):
    raise GiveUp("Never")


def test_short_jobs_are_taken_ten_at_a_time_and_long_ones_singly():
    assert [run.batch_size(seconds) for seconds in (0, 0.5, 60)] == [10, 4, 1]


def test_it_outlives_a_failed_poll_and_takes_any_text():
    queue, seen = JobQueue(Timeline()), []
    queue.send("plain text", {"a": Attribute("Binary", b"\xff")})
    assert work(queue, seen.append, failures=2) == [1, 1, 1, 10]
    assert [(job.body, job.data, job.attributes) for job in seen] == [
        (b"plain text", None, {"a": b"\xff"})
    ]
    assert queue.messages == {}


def test_with_no_dead_letter_queue_a_job_that_is_given_up_stays():
    queue = JobQueue(Timeline())
    queue.send("1", {})
    work(queue, give_up)
    assert len(queue.messages) == 1


def test_a_letter_with_no_room_for_its_cause_is_sent_unchanged():
    queue, dlq = JobQueue(clock := Timeline()), JobQueue(clock, "dlq")
    ten = {name: Attribute("String", name) for name in "abcdefghij"}
    queue.send("1", ten)
    work(queue, give_up, dlq)
    assert [each.sent.attributes for each in dlq.history] == [ten]
    assert queue.messages == {}


def test_importing_sluice_does_not_import_boto3():
    code = "import sys; from sluice import Job, work; sys.exit('botocore' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_job_that_exits_or_keeps_killing_its_workers_is_contained():
    queue, dlq = JobQueue(clock := Timeline()), JobQueue(clock, "dlq")
    for body in ("killer", "quitter"):
        queue.send(body, {})
    queue.history[0].receives = 5
    work(queue, lambda job: sys.exit(), dlq)
    assert [each.sent.body for each in dlq.history] == ["killer"]
    assert len(queue.messages) == 1


@pytest.mark.parametrize("kind", [ValueError, Retry, GiveUp])
def test_a_failure_is_masked_in_the_log_and_its_credentials_in_the_letter(kind, caplog):
    def fail(job):
        try:
            raise KeyError(job.body.decode())
        except KeyError as error:
            raise kind(f"Refused {job.body.decode()}") from error

    queue, dlq = JobQueue(clock := Timeline()), JobQueue(clock, "dlq")
    queue.send("ann@example.com with password=hunter22", {})
    for _ in range(3):
        work(queue, fail, dlq)
        clock.sleep(3600)
    label = dlq.history[0].sent.attributes[LABEL].value
    assert "Refused" in label
    assert "hunter22" not in label
    assert "Refused" in caplog.text
    assert "hunter22" not in caplog.text
    assert "ann@" not in caplog.text
    assert ("in fail\n" in caplog.text) == (kind is ValueError)


def test_a_code_that_holds_a_credential_is_masked():
    def fail(job):
        raise GiveUp("No", code="token=hunter22")

    queue, dlq = JobQueue(clock := Timeline()), JobQueue(clock, "dlq")
    queue.send("1", {})
    work(queue, fail, dlq)
    assert "hunter22" not in dlq.history[0].sent.attributes[LABEL].value
