"""What the pages say when there is nothing to show, or when AWS refuses."""

import pytest
from attrs import evolve

from sluice.aws.calls import calling
from sluice_cli.services.stack import StackOptions
from tests.support.console import words

PAGES = ["/", "/dead-letters", "/uploads", "/invalidations", "/settings"]


@pytest.mark.parametrize(
    ("address", "part", "next_step"),
    [
        ("/dead-letters", "Inspector", "sluice dlq discover"),
        ("/uploads", "Processor", "aws s3 cp FILE s3://site-bucket/"),
        ("/invalidations", "Invalidator", "aws s3 sync public/ s3://site-bucket"),
    ],
)
def test_an_empty_page_or_a_part_that_is_off_says_what_to_do(web, stack, address, part, next_step):
    assert next_step in words(web.get(address))
    del stack.outputs[f"{part}Name"]
    assert f"with the parameter Enable{part}=true" in words(web.get(address))
    assert f"{part} Off This part is switched off" in words(web.get("/"))


@pytest.mark.parametrize("address", PAGES)
def test_a_denied_permission_is_explained_with_the_call(web, calls, address):
    calls.refused = dict.fromkeys(["Query", "GetParameter"], "AccessDeniedException")
    shown = words(web.get(address))
    assert "do not have a permission that this needs" in shown
    assert "when calling the" in shown
    assert "Account 123456789012" in shown


def test_the_overview_shows_what_it_may_read(web, calls):
    calls.refused = dict.fromkeys(["GetMetricStatistics", "DescribeAlarms"], "AccessDenied")
    shown = words(web.get("/"))
    assert "The stack's alarms cannot be read" in shown
    assert "Deliveries It cannot be read" in shown
    assert "when calling the GetMetricStatistics" in shown
    assert "Processor OK Messages queued 0" in shown


def test_renewed_credentials_are_used_without_a_restart(web, stack, monkeypatch):
    def find_stack(_, session):
        with calling("find the stack"):
            session.client("sqs").list_queues()
        return evolve(stack, session=session)

    def expire(**_):
        raise stack.session.client("sqs").exceptions.ClientError(
            {"Error": {"Code": "ExpiredToken"}}, "ListQueues"
        )

    monkeypatch.setattr(StackOptions, "find_stack", find_stack)
    old = web.app.extensions["sluice"].connection.stack().session
    monkeypatch.setattr(old.client("sqs"), "list_queues", expire)
    assert "Your AWS credentials have expired" in words(web.get("/uploads"))
    assert "No uploads yet" in words(web.get("/uploads"))


def test_credentials_of_another_account_are_not_used(web, stack, monkeypatch, calls):
    other = evolve(stack, arn=stack.arn.replace(stack.account, "999999999999"))
    monkeypatch.setattr(StackOptions, "find_stack", lambda *_: other)
    for answer in (web.get("/"), web.post("/settings/edit?name=rate", value="1/s")):
        assert "now lead to test in account 999999999999" in words(answer)
    assert calls == []


def test_a_fault_shows_no_traceback_and_none_of_its_text(web, monkeypatch):
    def fail(*_):
        raise KeyError("hunter2")

    monkeypatch.setattr("sluice_cli.services.deliveries.resume", fail)
    monkeypatch.setattr("sluice_cli.services.overview.read", fail)
    for answer in (web.get("/"), web.post("/resume", back="/activity")):
        assert "an unexpected KeyError" in words(answer)
        assert "hunter2" not in answer.text


@pytest.mark.parametrize(
    "query", ["since=never", "limit=-1", "limit=x", "range=9y", "state=x", "part=x", "task=x"]
)
def test_a_mistyped_address_is_no_fault(web, query):
    assert {web.get(f"{page}?{query}").status_code for page in PAGES} <= {200, 400}
