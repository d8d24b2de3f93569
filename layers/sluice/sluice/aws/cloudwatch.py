from datetime import UTC, datetime
from typing import TYPE_CHECKING

from attrs import frozen

from sluice.aws.calls import calling

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient

MAX_POINTS = 1400  # CloudWatch returns at most 1,440 in one call.


@frozen
class QueueMetrics:
    client: "CloudWatchClient"

    def total(self, queue_name: str, metric: str, start: float, end: float) -> float | None:
        with calling(f"read {metric} of {queue_name}"):
            points = self.client.get_metric_statistics(
                Namespace="AWS/SQS",
                MetricName=metric,
                Dimensions=[{"Name": "QueueName", "Value": queue_name}],
                StartTime=datetime.fromtimestamp(start, UTC),
                EndTime=datetime.fromtimestamp(end + 60, UTC),
                Period=60 * (1 + int(end - start) // 60 // MAX_POINTS),
                Statistics=["Sum"],
            )["Datapoints"]
        return sum(point["Sum"] for point in points) if points else None
