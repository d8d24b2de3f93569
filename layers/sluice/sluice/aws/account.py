"""Finds a region's queues, and the resources that name one as their dead-letter queue.

Nothing is remembered between calls, because one instance serves many rounds of the inspector.
"""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from threading import Lock
from typing import Any

from sluice import arns
from sluice.aws.calls import calling, in_parallel
from sluice.ports import CallFailed, DlqUse, Place
from sluice.sqs_limits import NO_SUCH_QUEUE

# The account's deploys share these quotas, so part of each is left for them. Lambda allows 15 calls
# a second for all its control-plane APIs together, and SNS allows 30 for ListSubscriptions.
CALLS_PER_SECOND = {"lambda": 10, "events": 20, "scheduler": 20, "sns": 20}
BATCH = 10  # How many resources are read at once.
NOT_FOUND = {*NO_SUCH_QUEUE, "ResourceNotFoundException", "NotFound"}

Resource = dict[str, Any]
Findings = Iterator[DlqUse | CallFailed | None]


class AwsAccount:
    def __init__(self, client: Callable[[str], Any]) -> None:
        self._new_client = client
        self._creating = Lock()
        self._turns = {service: Lock() for service in CALLS_PER_SECOND}

    def queues(self, prefix: str = "") -> list[str]:
        return [self._queue_arn(url) for page in self._queue_urls(prefix) for url in page]

    def dlq_uses(self, place: Place) -> Findings:
        match place:
            case "redrive policy":
                return _read_each(self._queue_urls(), self._redrive_policy)
            case "mapping destination":
                pages = self._pages("lambda", "list_event_source_mappings", "EventSourceMappings")
                return _look_through(pages, _mapping_destination)
            case "function DLQ":
                # A published version keeps the dead-letter queue that it was published with.
                pages = self._pages("lambda", "list_functions", "Functions", FunctionVersion="ALL")
                return _look_through(pages, _function_dlq)
            case "function destination":
                pages = self._pages("lambda", "list_functions", "Functions")
                return _read_each(pages, self._function_destinations)
            case "rule target":
                return self._rules_of_every_bus()
            case "schedule target":
                # Without a group's name, this lists the schedules of every group.
                pages = self._pages("scheduler", "list_schedules", "Schedules")
                return _read_each(pages, self._schedule_target)
            case "subscription":
                pages = self._pages("sns", "list_subscriptions", "Subscriptions")
                return _read_each(pages, self._subscription)

    def work_queues(self, among: Iterable[str]) -> set[str]:
        """Raises for a queue that is not found, because SQS may also say that of a denied one."""
        pages = self._pages("lambda", "list_event_source_mappings", "EventSourceMappings")
        consumed = {each.get("EventSourceArn") for page in pages for each in page}
        queues = list(among)
        dlqs = in_parallel(lambda arn: self._dlq_of(self._queue_url(arn)), queues)
        return {arn for arn, dlq in zip(queues, dlqs, strict=True) if dlq or arn in consumed}

    def queue_attributes(self, arn: str) -> dict[str, str]:
        url = self._queue_url(arn)
        found = self._call("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=["All"])
        return dict(found["Attributes"])

    def queue_tags(self, arn: str) -> dict[str, str]:
        found = self._call("sqs", "list_queue_tags", QueueUrl=self._queue_url(arn))
        return dict(found.get("Tags", {}))

    def _redrive_policy(self, url: str) -> Iterator[DlqUse]:
        arn = self._queue_arn(url)
        yield from _use(self._dlq_of(url), "redrive policy", arn, arn)

    def _function_destinations(self, function: Resource) -> Iterator[DlqUse]:
        """The list has an entry for each alias and version that has a configuration."""
        for page in self._pages(
            "lambda",
            "list_function_event_invoke_configs",
            "FunctionEventInvokeConfigs",
            FunctionName=function["FunctionName"],
        ):
            for config in page:
                arn = config["FunctionArn"].removesuffix(":$LATEST")
                yield from _use(_on_failure(config), "function destination", arn, arn)

    def _rules_of_every_bus(self) -> Findings:
        for buses in self._pages("events", "list_event_buses", "EventBuses"):
            yield None
            for bus in buses:
                try:
                    yield from self._rules_of(bus["Name"])
                except CallFailed as error:
                    yield None if error.code in NOT_FOUND else error

    def _rules_of(self, bus: str) -> Findings:
        def read(rule: Resource) -> Iterator[DlqUse]:
            for page in self._pages(
                "events", "list_targets_by_rule", "Targets", Rule=rule["Name"], EventBusName=bus
            ):
                for target in page:
                    yield from _target_dlq(target, "rule target", rule["Arn"])

        return _read_each(self._pages("events", "list_rules", "Rules", EventBusName=bus), read)

    def _schedule_target(self, schedule: Resource) -> Iterator[DlqUse]:
        name, group = schedule["Name"], schedule["GroupName"]
        found = self._call("scheduler", "get_schedule", Name=name, GroupName=group)
        yield from _target_dlq(found["Target"], "schedule target", schedule["Arn"])

    def _subscription(self, subscription: Resource) -> Iterator[DlqUse]:
        arn, endpoint = subscription["SubscriptionArn"], subscription.get("Endpoint", "")
        if not arn.startswith("arn:"):  # It is "PendingConfirmation" or "Deleted".
            return
        found = self._call("sns", "get_subscription_attributes", SubscriptionArn=arn)
        # A subscribed function expects a list of records, which is not what its letters hold.
        target = endpoint if arns.is_queue(endpoint) else ""
        yield from _use(_redrive_target(found), "subscription", subscription["TopicArn"], target)

    def _dlq_of(self, url: str) -> str:
        names = ["RedrivePolicy"]
        found = self._call("sqs", "get_queue_attributes", QueueUrl=url, AttributeNames=names)
        return _redrive_target(found)

    def _queue_urls(self, prefix: str = "") -> Iterator[list[str]]:
        named = {"QueueNamePrefix": prefix} if prefix else {}
        # Without MaxResults, SQS stops at 1,000 queues and returns no token for the rest.
        return self._pages("sqs", "list_queues", "QueueUrls", MaxResults=1000, **named)

    def _queue_url(self, arn: str) -> str:
        *_, owner, name = arn.split(":")
        found = self._call("sqs", "get_queue_url", QueueName=name, QueueOwnerAWSAccountId=owner)
        return str(found["QueueUrl"])

    def _queue_arn(self, url: str) -> str:
        meta = self._client("sqs").meta
        return arns.queue_beside(f"arn:{meta.partition}:sqs:{meta.region_name}", url)

    def _pages(self, service: str, method: str, key: str, **request: Any) -> Iterator[list[Any]]:
        """boto3's paginators would skip the pacing, and ListEventBuses has none."""
        sent, received = ("Marker", "NextMarker") if service == "lambda" else ("NextToken",) * 2
        while True:
            reply = self._call(service, method, **request)
            yield reply.get(key, [])
            if not reply.get(received):
                return
            request[sent] = reply[received]

    def _call(self, service: str, method: str, **request: Any) -> Any:
        # Each of these calls needs the IAM action of the same name.
        with calling(f"call {service}:{method.title().replace('_', '')}"):
            client = self._client(service)
            if service in CALLS_PER_SECOND:
                with self._turns[service]:  # Threads sleep one after another, which spaces calls.
                    time.sleep(1 / CALLS_PER_SECOND[service])
            return getattr(client, method)(**request)

    def _client(self, service: str) -> Any:
        with self._creating:  # Threads can share a boto3 client, but cannot create two at once.
            return self._new_client(service)


def action_of(error: CallFailed) -> str:
    """The IAM action of the call that failed, such as `events:ListRules`."""
    found = re.match(r"Could not call (\w+:\w+)", str(error))
    return found[1] if found else ""


def _look_through(pages: Iterable[list[Any]], uses: Callable[[Any], Iterator[DlqUse]]) -> Findings:
    """For a listing that itself names the queues."""
    for page in pages:
        for resource in page:
            yield from uses(resource)
        yield None


def _read_each(pages: Iterable[list[Any]], uses: Callable[[Any], Iterator[DlqUse]]) -> Findings:
    """For a listing whose resources each take a further call."""

    def read(resource: Any) -> list[DlqUse | CallFailed]:
        try:
            return list(uses(resource))
        except CallFailed as error:
            return [] if error.code in NOT_FOUND else [error]  # It may have just been deleted.

    for page in pages:
        yield None
        for start in range(0, len(page), BATCH):
            for found in in_parallel(read, page[start : start + BATCH]):
                yield from found
            yield None


def _mapping_destination(mapping: Resource) -> Iterator[DlqUse]:
    # Its letters hold only a position in a stream, so there is nothing to retry.
    return _use(_on_failure(mapping), "mapping destination", mapping.get("FunctionArn", ""))


def _function_dlq(function: Resource) -> Iterator[DlqUse]:
    arn = arns.unqualified(function["FunctionArn"])
    return _use(function.get("DeadLetterConfig", {}).get("TargetArn", ""), "function DLQ", arn, arn)


def _target_dlq(target: Resource, place: Place, source: str) -> Iterator[DlqUse]:
    arn = target["Arn"]
    can_retry = arns.is_queue(arn) or arns.is_function(arn)
    queue = target.get("DeadLetterConfig", {}).get("Arn", "")
    return _use(queue, place, source, arn if can_retry else "")


def _on_failure(config: Resource) -> str:
    return str(config.get("DestinationConfig", {}).get("OnFailure", {}).get("Destination", ""))


def _redrive_target(reply: Resource) -> str:
    """Queues and subscriptions have the same attribute."""
    policy = json.loads(reply.get("Attributes", {}).get("RedrivePolicy") or "{}")
    return str(policy.get("deadLetterTargetArn", ""))


def _use(queue: str, place: Place, source: str, target: str = "") -> Iterator[DlqUse]:
    """Yields nothing if failures go nowhere, or to something else, such as a topic."""
    if arns.is_queue(queue):
        yield DlqUse(queue, place, source, target)
