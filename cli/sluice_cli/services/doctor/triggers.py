"""Checks that nothing which starts a function has been switched off."""

from sluice.aws.calls import CONFIG
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack


def check(stack: Stack) -> Findings:
    cloudformation = stack.session.client("cloudformation", config=CONFIG)
    for page in cloudformation.get_paginator("list_stack_resources").paginate(StackName=stack.arn):
        for each in page["StackResourceSummaries"]:
            name = each.get("PhysicalResourceId")
            if name and (fix := _fix_if_off(stack, each["ResourceType"], name)):
                yield Finding(f"{each['LogicalResourceId']} is switched off.", fix)
    if "BurstAlarmName" in stack.outputs:
        yield from burst_alarm(stack)


def _fix_if_off(stack: Stack, kind: str, name: str) -> str | None:
    """Says how to switch a resource back on, or returns None if it is on.

    Deploying again would not help, because CloudFormation sees no change in the template.
    """
    session = stack.session
    match kind:
        case "AWS::Lambda::Function":
            functions = session.client("lambda", config=CONFIG)
            reply = functions.get_function_concurrency(FunctionName=name)
            if reply.get("ReservedConcurrentExecutions") == 0:
                return f"aws lambda delete-function-concurrency --function-name {name}"
        case "AWS::Lambda::EventSourceMapping":
            mapping = session.client("lambda", config=CONFIG).get_event_source_mapping(UUID=name)
            if mapping["State"] in ("Disabled", "Disabling"):
                return f"aws lambda update-event-source-mapping --enabled --uuid {name}"
        case "AWS::Events::Rule":
            rule = session.client("events", config=CONFIG).describe_rule(Name=name)
            if rule["State"] == "DISABLED":
                return f"aws events enable-rule --name {name}"
        case "AWS::Scheduler::Schedule":
            schedule = session.client("scheduler", config=CONFIG).get_schedule(Name=name)
            if schedule["State"] == "DISABLED":
                return f"Enable the schedule {name} in the console of EventBridge Scheduler."
    return None


def burst_alarm(stack: Stack) -> Findings:
    """These faults are easy to miss: the sweep still invalidates, up to five minutes late."""
    cloudwatch = stack.session.client("cloudwatch", config=CONFIG)
    sns = stack.session.client("sns", config=CONFIG)
    name, function = stack.output("BurstAlarmName"), stack.output("InvalidatorName")
    alarms = cloudwatch.describe_alarms(AlarmNames=[name])["MetricAlarms"]
    if not all(alarm["ActionsEnabled"] for alarm in alarms):
        yield Finding(
            f"The actions of the alarm {name} are switched off.",
            f"aws cloudwatch enable-alarm-actions --alarm-names {name}",
        )
    pages = sns.get_paginator("list_subscriptions_by_topic")
    endpoints = [
        each["Endpoint"]
        for alarm in alarms
        for topic in alarm["AlarmActions"]
        if ":sns:" in topic
        for page in pages.paginate(TopicArn=topic)
        for each in page["Subscriptions"]
    ]
    if not any(each.endswith(f":{function}") for each in endpoints):
        yield Finding(
            f"The alarm {name} has no topic that invokes the invalidator.",
            "Find what was removed with CloudFormation's drift detection, and restore it.",
        )
    latest = cloudwatch.describe_alarm_history(
        AlarmName=name, HistoryItemType="Action", ScanBy="TimestampDescending", MaxRecords=1
    )
    for action in latest["AlarmHistoryItems"]:
        if action["HistorySummary"].startswith("Failed"):
            yield Finding(
                f"The alarm {name} could not publish: {action['HistorySummary']}",
                "Let cloudwatch.amazonaws.com use the key in TopicKeyArn, and run: sluice smoke",
            )
