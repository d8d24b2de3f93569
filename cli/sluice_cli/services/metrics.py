"""Reads a stack's recent metrics and its raised alarms from CloudWatch."""

from typing import Literal

from attrs import frozen

from sluice.aws.calls import CONFIG
from sluice.aws.cloudwatch import Metric, Monitoring
from sluice_cli.services.stack import Stack

Name = Literal["backlog", "deliveries", "changes"]


@frozen
class Window:
    period: int
    periods: int


WINDOWS = {"1h": Window(60, 60), "24h": Window(1800, 48), "7d": Window(3 * 3600, 56)}


def metrics_of(stack: Stack) -> dict[Name, list[Metric]]:
    """The metrics that add up to each series, for the parts that are switched on."""
    found: dict[Name, list[Metric]] = {}
    if url := stack.outputs.get("JobQueueUrl"):
        queue = "QueueName", url.rpartition("/")[2]
        found["backlog"] = [
            Metric("AWS/SQS", f"ApproximateNumberOfMessages{which}", queue, "Maximum")
            for which in ("Visible", "NotVisible")
        ]
        found["deliveries"] = [Metric("Sluice", "Delivered", ("Stack", stack.name), "Sum")]
    if "InvalidatorName" in stack.outputs:
        found["changes"] = [Metric("Sluice", "Changes", ("Stack", stack.name), "Sum")]
    return found


def series(stack: Stack, name: Name, window: Window, now: float) -> list[tuple[float, int]]:
    """The start and the value of each period, with the oldest first. No data counts as 0."""
    end = (now // window.period + 1) * window.period
    start, values = end - window.period * window.periods, [0] * window.periods
    for metric in metrics_of(stack)[name]:
        for at, value in _monitoring(stack).points(metric, start, end, window.period).items():
            values[int((at - start) // window.period)] += round(value)
    return [(start + number * window.period, value) for number, value in enumerate(values)]


def raised_alarms(stack: Stack) -> dict[str, str]:
    return _monitoring(stack).raised_alarms(stack.output("AdminTopicArn"))


def _monitoring(stack: Stack) -> Monitoring:
    return Monitoring(stack.session.client("cloudwatch", config=CONFIG))
