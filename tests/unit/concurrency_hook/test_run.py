"""Deploys of the template's processor and its reservation, on an account with Lambda's rules."""

import json

import pytest
from aws_lambda_powertools.utilities.data_classes import CloudFormationCustomResourceEvent
from botocore.exceptions import ClientError

from sluice.aws.concurrency import FunctionConcurrency
from sluice.concurrency_hook.run import run
from tests.support.answers import cloudformation_inbox
from tests.support.samples import PROJECT
from tests.support.template import RESOURCES, resolved

SAMPLE = json.loads((PROJECT / "events/concurrency-hook/create.json").read_text())
MODES = ["auto", "true", "false"]


class Account:
    """Stands in for both the Lambda client and the clock."""

    def __init__(self, quota):
        self.quota, self.reserved, self.now = quota, {}, 0
        self.errors = {"get": [], "put": [], "delete": []}

    def time(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds

    def get_function_concurrency(self, FunctionName):
        self._fail_if_told("get")
        held = self.reserved.get(FunctionName)
        return {} if held is None else {"ReservedConcurrentExecutions": held}

    def put_function_concurrency(self, FunctionName, ReservedConcurrentExecutions):
        assert type(ReservedConcurrentExecutions) is int
        self._fail_if_told("put")
        after = self.reserved | {FunctionName: ReservedConcurrentExecutions}
        if self.quota - sum(after.values()) < (least := min(self.quota, 100)):
            text = f"It decreases UnreservedConcurrentExecution below its minimum of [{least}]."
            error = {"Code": "InvalidParameterValueException", "Message": text}
            raise ClientError({"Error": error}, "PutFunctionConcurrency")
        self.reserved = after

    def delete_function_concurrency(self, FunctionName):
        self._fail_if_told("delete")
        self.reserved.pop(FunctionName, None)

    def _fail_if_told(self, call):
        if self.errors[call]:
            raise ClientError({"Error": {"Code": self.errors[call].pop()}}, call)


def answer_to(account, **fields):
    with cloudformation_inbox() as (url, answers):
        event = CloudFormationCustomResourceEvent(SAMPLE | fields | {"ResponseURL": url})
        run(event, lambda name: FunctionConcurrency(account, name), account)
    [answer] = answers
    return answer


class Stack:
    """Acts as CloudFormation does: it updates the function, and then the custom resource."""

    def __init__(self, account, name="sluice"):
        self.account, self.name = account, name
        self.function = resolved(name)["ProcessorReservation"]["FunctionName"]
        self.own = self.properties = None

    @property
    def reserved(self):
        return self.account.reserved.get(self.function)

    def deploy(self, mode=None, concurrency=1):
        overrides = {"ReserveConcurrency": mode} if mode else {}
        resources = resolved(self.name, ProcessorConcurrency=concurrency, **overrides)
        own = resources["Processor"].get("ReservedConcurrentExecutions")
        if own != self.own and own:
            self.account.put_function_concurrency(self.function, int(own))
        elif own != self.own:
            self.account.delete_function_concurrency(self.function)
        properties = {name: str(each) for name, each in resources["ProcessorReservation"].items()}
        before, self.own, self.properties = self.properties, own, properties
        if not before:
            return answer_to(self.account, ResourceProperties=properties)
        return self.ask("Update", OldResourceProperties=before)

    def ask(self, kind, **fields):
        fields |= {"PhysicalResourceId": self.function, "ResourceProperties": self.properties}
        answer = answer_to(self.account, RequestType=kind, **fields)
        assert answer["PhysicalResourceId"] == self.function  # Another id would mean a replacement.
        return answer


@pytest.mark.parametrize(("quota", "reserved"), [(10, None), (50, None), (101, None), (102, 2)])
def test_the_default_deploy_succeeds_and_reserves_where_it_can(quota, reserved):
    stack = Stack(Account(quota))
    answer = stack.deploy()
    assert answer["Status"] == "SUCCESS"
    assert stack.reserved == reserved
    assert stack.account.now == 0
    assert ("below its minimum" in answer["Reason"]) == (reserved is None)


def test_true_fails_the_deploy_if_the_quota_has_no_room():
    with pytest.raises(ClientError, match="below its minimum"):
        Stack(Account(10)).deploy("true")


@pytest.mark.parametrize("first", MODES)
@pytest.mark.parametrize("second", MODES)
def test_every_change_of_mode_and_its_rollback(first, second):
    stack = Stack(Account(1000))
    for mode, concurrency in [(first, 3), (second, 7), (first, 3), (second, 3), (first, 3)]:
        assert stack.deploy(mode, concurrency)["Status"] == "SUCCESS"
        assert stack.reserved == (None if mode == "false" else concurrency)


def test_a_reservation_that_cannot_grow_is_given_up_rather_than_left_to_throttle():
    stack = Stack(Account(110))
    found = [(stack.deploy("auto", each)["Status"], stack.reserved) for each in (10, 11, 4)]
    assert found == [("SUCCESS", 10), ("SUCCESS", None), ("SUCCESS", 4)]


def test_of_two_stacks_that_want_the_last_of_the_quota_one_gets_it_and_both_deploy():
    account = Account(102)
    ours, theirs = Stack(account, "ours"), Stack(account, "theirs")
    read = account.get_function_concurrency

    def read_and_be_overtaken(**request):
        account.get_function_concurrency = read
        reply = read(**request)
        assert theirs.deploy()["Status"] == "SUCCESS"
        return reply

    account.get_function_concurrency = read_and_be_overtaken
    assert ours.deploy()["Status"] == "SUCCESS"
    assert ours.reserved is None
    assert theirs.reserved == 2


@pytest.mark.parametrize(("mode", "held"), [("true", 2), ("false", None), ("false", 9)])
def test_a_stack_from_before_the_hook_keeps_what_it_has_even_through_a_rollback(mode, held):
    stack = Stack(Account(1000))
    stack.own = 2 if mode == "true" else None
    stack.account.reserved = {stack.function: held} if held else {}
    assert stack.deploy(mode)["Status"] == "SUCCESS"
    assert stack.reserved == held
    assert stack.ask("Delete")["Status"] == "SUCCESS"
    assert stack.reserved == held


@pytest.mark.parametrize("mode", ["auto", "false"])
def test_a_function_that_someone_stopped_stays_stopped(mode):
    stack = Stack(Account(1000))
    stack.deploy()
    stack.account.reserved[stack.function] = 0
    assert stack.deploy(mode, 5)["Status"] == "SUCCESS"
    assert stack.reserved == 0


@pytest.mark.parametrize("call", ["get", "put"])
@pytest.mark.parametrize("code", ["AccessDeniedException", "ResourceConflictException"])
@pytest.mark.parametrize(("times", "reserved"), [(3, 2), (1000, None)])
def test_an_error_is_retried_and_never_fails_a_first_deploy(call, code, times, reserved):
    stack = Stack(Account(1000))
    stack.account.errors[call] = [code] * times
    assert stack.deploy()["Status"] == "SUCCESS"
    assert stack.reserved == reserved


def test_a_reservation_that_would_throttle_and_cannot_be_removed_fails_the_update_in_time():
    stack = Stack(Account(1000))
    stack.deploy()
    stack.account.errors |= {call: ["ServiceException"] * 1000 for call in ("put", "delete")}
    answer = stack.deploy("auto", 5)
    assert answer["Status"] == "FAILED"
    assert "Could not remove" in answer["Reason"]
    assert stack.account.now < RESOURCES["ConcurrencyHook"]["Properties"]["Timeout"] / 2
    assert stack.deploy()["Status"] == "SUCCESS"
    assert stack.reserved == 2  # The rollback.


def test_a_request_that_makes_no_sense_is_answered_and_so_is_its_delete():
    failed = answer_to(Account(1000), ResourceProperties={})
    fields = {"ResourceProperties": {}, "PhysicalResourceId": failed["PhysicalResourceId"]}
    deleted = answer_to(Account(1000), RequestType="Delete", **fields)
    assert failed["Status"] == "FAILED"
    assert deleted["Status"] == "SUCCESS"
