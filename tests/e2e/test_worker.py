"""`sluice work` as real processes, against the emulator's SQS."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from itertools import count

import pytest

from sluice.aws.sqs import SqsQueue
from sluice.letters import label_of
from sluice.ports import Depth, Outgoing
from sluice_cli.local.emulator import wait_until
from tests.support.samples import PROJECT
from tests.support.stacks import sluice
from tests.support.waiting import PATIENCE, eventually

VISIBILITY = 3
numbers = count()


class Shop:
    def __init__(self, emulator, journal, exits, fifo):
        self._journal, self._exits, self._fifo = journal, exits, fifo
        journal.touch()
        sqs, suffix = emulator.session.client("sqs"), f"{next(numbers)}{'.fifo' * fifo}"
        kind = {"FifoQueue": "true"} if fifo else {}
        made = sqs.create_queue(QueueName=f"dlq{suffix}", Attributes=kind)
        self.dlq = SqsQueue(sqs, made["QueueUrl"])
        redrive = {"deadLetterTargetArn": self.dlq.attributes()["QueueArn"], "maxReceiveCount": 20}
        own = {"VisibilityTimeout": str(VISIBILITY), "RedrivePolicy": json.dumps(redrive)}
        made = sqs.create_queue(QueueName=f"jobs{suffix}", Attributes=kind | own)
        self.queue = SqsQueue(sqs, made["QueueUrl"])

    def send(self, *jobs):
        def ids():
            return ("a", str(next(numbers))) if self._fifo else ()

        self.queue.send_many([Outgoing(json.dumps(job), {}, *ids()) for job in jobs])

    def worker(self, *options):
        command = [sys.executable, "-m", "sluice_cli", "work", self.queue.url]
        command += ["tests.support.sample_jobs:perform", "--retry-delay", "1s", *options]
        environment = os.environ | {"JOURNAL": str(self._journal)}
        process = subprocess.Popen(command, cwd=PROJECT, env=environment, stderr=subprocess.PIPE)
        self._exits.enter_context(process)
        self._exits.callback(process.kill)
        assert b"Working on" in process.stderr.readline()
        return process

    def noted(self, event):
        lines = map(json.loads, self._journal.read_text().splitlines())
        return [(number, pid) for each, number, pid in lines if each == event]

    def settle(self):
        # This bound is a check: a killed worker's claim must lapse soon after its visibility.
        wait_until(lambda: self.queue.depth() == Depth(0, 0), "an empty queue", 60)
        return [number for number, _ in self.noted("ended")]


@pytest.fixture
def shop(emulator, tmp_path, request):
    with ExitStack() as exits:
        yield Shop(emulator, tmp_path / "journal", exits, getattr(request, "param", False))


@pytest.fixture(scope="module")
def idempotent(emulator):
    emulator.session.client("dynamodb").create_table(
        TableName="claims",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
    )
    return "--idempotency-table", "claims", "--idempotency-key", "n"


def test_a_job_three_times_as_long_as_the_visibility_runs_once(shop):
    shop.worker(), shop.worker()
    shop.send({"n": 1, "takes": 3 * VISIBILITY})
    assert shop.settle() == [1]
    assert len(shop.noted("began")) == 1


def test_a_concurrent_duplicate_of_a_long_job_waits_and_is_then_dropped(shop, idempotent):
    shop.worker(*idempotent), shop.worker(*idempotent)
    shop.send(*[{"n": 1, "takes": 2.5 * VISIBILITY}] * 2)
    assert shop.settle() == [1]
    assert len(shop.noted("began")) == 1


def test_the_job_of_a_killed_worker_is_picked_up_by_the_other(shop, idempotent):
    workers = {each.pid: each for each in (shop.worker(*idempotent), shop.worker(*idempotent))}
    shop.send({"n": 1, "takes": 2})
    [(_, first)] = eventually(lambda: shop.noted("began"), "the job")
    workers.pop(first).kill()
    shop.settle()
    assert shop.noted("ended") == [(1, *workers)]


def test_sigterm_finishes_the_running_job_and_releases_the_rest(shop):
    shop.send({"n": 0}, {"n": 1}, {"n": 2, "takes": 2}, {"n": 3}, {"n": 4})
    worker = shop.worker()
    eventually(lambda: len(shop.noted("began")) == 3, "the long job")
    worker.terminate()
    assert worker.wait(PATIENCE) == 0
    assert len(shop.noted("ended")) == 3
    assert shop.queue.depth() == Depth(2, 0)


@pytest.mark.parametrize("shop", [False, True], indirect=True, ids=["standard", "fifo"])
def test_retries_and_letters_with_their_causes(shop):
    shop.send({"n": 0, "failures": 1}, {"n": 1, "is_bad": True}, {"n": 2, "failures": 9}, {"n": 3})
    shop.worker("--max-attempts", "2")
    assert shop.settle() == ([0, 3] if shop.queue.url.endswith(".fifo") else [3, 0])
    causes = [label_of(letter).cause for letter in shop.dlq.receive(wait=1, visibility_timeout=60)]
    found = [(cause.detail, cause.transient, cause.attempts) for cause in causes]
    assert found == [("It is bad", False, 1), ("Not yet", True, 2)]


@pytest.mark.parametrize(
    ("queue", "function", "cause"),
    [
        ("absent", "tests/support/sample_jobs.py:perform", "Could not find the queue absent"),
        ("absent", "perform", "must be module:function"),
        ("absent", "tests.support.sample_jobs:note", "takes one job"),
        ("absent", "nowhere:perform", "No module named 'nowhere'"),
    ],
)
def test_a_mistake_is_named_in_one_line(emulator, queue, function, cause):
    result = sluice("work", queue, function)
    assert result.returncode == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_jobs_behind_one_that_turns_out_long_go_to_another_worker(shop):
    shop.send({"n": 0}, {"n": 1, "takes": 12}, {"n": 2}, {"n": 3})
    shop.worker()
    eventually(lambda: len(shop.noted("began")) == 2, "the long job")
    shop.worker()
    assert shop.settle() == [0, 2, 3, 1]
