import threading

import pytest
from attrs import evolve
from botocore.client import BaseClient
from botocore.exceptions import ClientError

from sluice_cli.services.stack import StackOptions
from tests.support.console import ConsoleRig, failed_job
from tests.support.moto_stack import TOPIC
from tests.support.waiting import PATIENCE


@pytest.fixture
def start(stack, monkeypatch):
    """Starts a console on `stack`. Each request waits for its task to end."""
    stack.outputs.update(AdminTopicArn=TOPIC, InboxBucketName="site-bucket")
    monkeypatch.setattr(StackOptions, "find_stack", lambda _, own: evolve(stack, session=own))
    monkeypatch.setattr("sluice_cli.web.console.PATIENCE", PATIENCE)
    started = []
    yield lambda **options: started.append(ConsoleRig(**options)) or started[-1]
    for each in started:
        each.tasks.close()


@pytest.fixture
def web(start):
    return start()


@pytest.fixture
def collect(aws):
    def collect(*letters):
        for letter in letters:
            aws.send(*letter)
        aws.invoke("inspector")

    return collect


@pytest.fixture
def letters(collect):
    """Three letters in one group, and one in another."""
    jobs = [failed_job(n, email=f"buyer{n}@example.com") for n in range(3)]
    collect(*jobs, failed_job(9, "The basket is empty"))


class Calls(list):
    """The names of the calls to AWS. One that is in `refused` fails with its error code."""

    def __init__(self):
        self.refused, self.gates = {}, {}

    def hold(self, operation):
        """Makes such calls wait until the returned event is set."""
        return self.gates.setdefault(operation, threading.Event())


@pytest.fixture
def calls(aws):
    seen, call = Calls(), BaseClient._make_api_call

    def spy(client, operation, given):
        seen.append(operation)
        if operation in seen.gates:
            seen.gates[operation].wait(PATIENCE)
        if code := seen.refused.get(operation):
            raise ClientError({"Error": {"Code": code, "Message": "No"}}, operation)
        return call(client, operation, given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BaseClient, "_make_api_call", spy)
        yield seen
