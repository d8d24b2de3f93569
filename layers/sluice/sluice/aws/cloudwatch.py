from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from attrs import frozen

from sluice.aws.calls import calling

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

MAX_POINTS = 1400  # CloudWatch returns at most 1,440 in one call.


@frozen
class QueueMetrics:
    client: "CloudWatchClient"

    def total(self, queue_name: str, metric: str, start: float, end: float) -> float | None:
        wanted = Metric("AWS/SQS", metric, ("QueueName", queue_name), "Sum")
        period = 60 * (1 + int(end - start) // 60 // MAX_POINTS)
        points = Monitoring(self.client).points(wanted, start, end + 60, period)
        return sum(points.values()) if points else None


@frozen
class Metric:
    namespace: str
    name: str
    dimension: tuple[str, str]
    statistic: Literal["Sum", "Maximum"]


@frozen
class Monitoring:
    client: "CloudWatchClient"

    def points(self, metric: Metric, start: float, end: float, period: int) -> dict[float, float]:
        """The value of each period that has one, by the period's start."""
        with calling(f"read {metric.name} of {metric.dimension[1]}"):
            points = self.client.get_metric_statistics(
                Namespace=metric.namespace,
                MetricName=metric.name,
                Dimensions=[{"Name": metric.dimension[0], "Value": metric.dimension[1]}],
                StartTime=datetime.fromtimestamp(start, UTC),
                EndTime=datetime.fromtimestamp(end, UTC),
                Period=period,
                Statistics=[metric.statistic],
            )["Datapoints"]
        return {point["Timestamp"].timestamp(): point[metric.statistic] for point in points}

    def raised_alarms(self, topic_arn: str) -> dict[str, str]:
        """The description of each raised alarm that notifies this topic, by the alarm's name."""
        paginator = self.client.get_paginator("describe_alarms")
        with calling("list the alarms"):
            return {
                alarm["AlarmName"]: alarm.get("AlarmDescription", "")
                for page in paginator.paginate(ActionPrefix=topic_arn)
                for alarm in page["MetricAlarms"]
                if alarm["StateValue"] == "ALARM" and topic_arn in alarm["AlarmActions"]
            }
