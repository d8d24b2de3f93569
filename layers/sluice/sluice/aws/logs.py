"""Finds the Lambda functions that read a queue, and searches their logs."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from sluice import arns
from sluice.aws.calls import calling
from sluice.aws.targets import Queues
from sluice.ports import CallFailed, Consumer, LogEvent

LONGEST_TIMEOUT = 900  # Lambda's limit.
_NOT_FOUND = "ResourceNotFoundException"


class AwsLogs:
    def __init__(self, client: Callable[[str], Any]) -> None:
        self._client = client

    def consumers(self, queue: str) -> list[Consumer]:
        """A disabled mapping counts too, because people disable one that keeps failing."""
        with calling(f"list the functions that read {arns.name_of(queue)}"):
            pages = self._client("lambda").get_paginator("list_event_source_mappings")
            mappings = [
                mapping
                for page in pages.paginate(EventSourceArn=queue)
                for mapping in page["EventSourceMappings"]
            ]
        return [self._consumer(mapping) for mapping in mappings]

    def retry_span(self, queue: str) -> float | None:
        with suppress(CallFailed, KeyError, ValueError):
            attributes = Queues(self._client("sqs")).queue(queue).attributes()
            receives = int(json.loads(attributes["RedrivePolicy"])["maxReceiveCount"])
            return receives * float(attributes["VisibilityTimeout"])
        return None

    def events(
        self, group: str, start: float, end: float, *, term: str = "", stream: str = ""
    ) -> Iterator[list[LogEvent]]:
        request: dict[str, Any] = {
            "logGroupName": group,
            "startTime": max(0, math.floor(start * 1000)),
            "endTime": math.ceil(end * 1000),
        }
        if term:  # Without the quotes, the hyphens in an id would be operators.
            request["filterPattern"] = json.dumps(term, ensure_ascii=False)
        if stream:
            request["logStreamNames"] = [stream]
        with _unless_missing(f"search the log group {group}"):
            pages = self._client("logs").get_paginator("filter_log_events")
            for page in pages.paginate(**request):
                yield [
                    LogEvent(each["timestamp"] / 1000, each["logStreamName"], each["message"])
                    for each in page["events"]
                ]
            return
        yield []  # The group does not exist. The caller counts calls by their pages.

    def _consumer(self, mapping: Mapping[str, Any]) -> Consumer:
        """The logs of a deleted function outlive it, and are looked for in the default group."""
        function, found = mapping["FunctionArn"], {}
        name = arns.name_of(function)
        with _unless_missing(f"read the configuration of {name}"):
            found = self._client("lambda").get_function_configuration(FunctionName=function)
        return Consumer(
            function,
            found.get("LoggingConfig", {}).get("LogGroup") or f"/aws/lambda/{name}",
            found.get("Timeout", LONGEST_TIMEOUT),
            mapping.get("MaximumBatchingWindowInSeconds", 0),
        )


@contextmanager
def _unless_missing(purpose: str) -> Iterator[None]:
    """Like `calling`, but a resource that does not exist only ends the block."""
    try:
        with calling(purpose):
            yield
    except CallFailed as error:
        if error.code != _NOT_FOUND:
            raise
