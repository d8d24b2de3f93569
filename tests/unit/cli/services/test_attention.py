import time

import boto3
import pytest
from attrs import evolve

from sluice.processor.limits.turns import QuotaWait
from sluice.processor.status import BlockingJob
from sluice_cli.services import attention
from sluice_cli.services.status import QueueHealth, WatchdogState, read_part
from tests.support.samples import queue_arn


def concerns(part, **state):
    parts = {part.name: evolve(part, state=evolve(part.state, **state))}
    return [(e.level, e.title) for e in attention.concerns(parts, None, {}, time.time())]


@pytest.mark.parametrize(
    ("state", "level", "title"),
    [
        ({"outage": "HTTP 503"}, "problem", "Deliveries have stopped"),
        ({"blocking_job": BlockingJob("m1", "HTTP 500", False)}, "problem", "The job m1"),
        ({"is_paused_by_setting": True}, "warning", "The processor is paused"),
        ({"paused_for": 600}, "warning", "The API has asked for a pause"),
        ({"quota_wait": QuotaWait(until=5e9, reason="Spent")}, "warning", "Spent"),
    ],
)
def test_each_hold_on_the_processor_is_one_concern(stack, state, level, title):
    part = read_part(stack, "processor")
    assert concerns(part) == []
    [found] = concerns(part, **state)
    assert (found[0], found[1][: len(title)]) == (level, title)


def test_a_processor_with_no_url_is_a_concern_only_once_it_has_jobs(aws, stack):
    boto3.client("ssm").delete_parameter(Name="/sluice/test/processor/url")
    assert concerns(read_part(stack, "processor")) == []
    aws.send("jobs", "1", "{}")
    [(_, title)] = concerns(read_part(stack, "processor"))
    assert title == "A bad or missing setting has stopped the processor"


def test_unhealthy_queues_are_named(stack):
    health = {"a": "healthy", "b": "not watched", "c": "dead", "d": "unreadable"}
    state = WatchdogState([QueueHealth(queue_arn(n), health[n], None) for n in health])
    found = concerns(evolve(read_part(stack, "watchdog"), state=state))
    assert [title for _, title in found] == ["Nothing is consuming c", "The watchdog cannot read d"]
