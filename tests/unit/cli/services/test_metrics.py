from datetime import UTC, datetime

import boto3
from moto import mock_aws

from sluice_cli.services import metrics
from sluice_cli.services.stack import Stack

NOW = 1_800_000_030.0
OUTPUTS = {"JobQueueUrl": "https://sqs/1/jobs", "AdminTopicArn": "arn:aws:sns:us-east-1:1:admins"}


def put(name, value, seconds_ago, queue="jobs"):
    point = {
        "MetricName": f"ApproximateNumberOfMessages{name}",
        "Value": value,
        "Timestamp": datetime.fromtimestamp(NOW - seconds_ago, UTC),
        "Dimensions": [{"Name": "QueueName", "Value": queue}],
    }
    boto3.client("cloudwatch").put_metric_data(Namespace="AWS/SQS", MetricData=[point])


def test_the_backlog_adds_the_peaks_of_waiting_and_in_flight_messages(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        for point in [("Visible", 5, 0), ("Visible", 3, 0), ("NotVisible", 2, 0)]:
            put(*point)
        for point in [("Visible", 1, 120), ("Visible", 9, 4000), ("Visible", 9, 0, "other")]:
            put(*point)
        stack = Stack("test", "", OUTPUTS, boto3.Session(), {})
        found = metrics.series(stack, "backlog", metrics.WINDOWS["1h"], NOW)
    assert len(found) == 60
    assert [each for each in found if each[1]] == [(NOW - 150, 1), (NOW - 30, 7)]


def test_only_raised_alarms_that_notify_this_stack_s_admins_are_listed(stack):
    cloudwatch, topic = boto3.client("cloudwatch"), OUTPUTS["AdminTopicArn"]
    alarms = [("own", topic, "ALARM"), ("calm", topic, "OK"), ("other", f"{topic}-2", "ALARM")]
    for name, action, state in alarms:
        cloudwatch.put_metric_alarm(
            AlarmName=name,
            AlarmDescription="Try this",
            AlarmActions=[action],
            EvaluationPeriods=1,
            ComparisonOperator="LessThanThreshold",
        )
        cloudwatch.set_alarm_state(AlarmName=name, StateValue=state, StateReason="Test")
    stack.outputs.update(OUTPUTS)
    assert metrics.raised_alarms(stack) == {"own": "Try this"}
