"""Lambda's event source mappings and CloudWatch Logs, in memory.

logs = FakeLogs()
consumer = logs.add_consumer(queue_arn, "orders")
logs.invocation(consumer, at, f"Handling {message_id}", python_error("KeyError: 'sku'"))
"""

import uuid

from sluice import arns
from sluice.ports import CallFailed, Consumer, LogEvent

STREAM = "2026/01/01/[$LATEST]0f3c9a7be1d2445f8a6b7c8d9e0f1a2b"


def python_error(headline):
    """What Python's runtime logs when the handler raises."""
    return (
        f"[ERROR] {headline}\rTraceback (most recent call last):\r"
        '\xa0\xa0File "/var/task/app.py", line 7, in handler\r\xa0\xa0\xa0\xa0ship(order)\n'
    )


class FakeLogs:
    """Each call takes `latency` seconds on `clock`. Every query starts with an empty page."""

    def __init__(self, clock=None, latency=0.0, page_size=10):
        self.clock, self.latency, self.page_size = clock, latency, page_size
        self.empty_pages = 1
        self.retry_spans = {}
        self.denied = set()  # Log groups and queue ARNs.
        self.calls = []  # The name of each call, and its queue or log group.
        self._consumers = {}
        self._events = {}
        self._requests = 0

    def add_consumer(self, queue, name="orders", *, log_group="", timeout=10, retry_span=180):
        consumer = Consumer(
            arns.function_beside(queue, name), log_group or f"/aws/lambda/{name}", timeout
        )
        self._consumers.setdefault(queue, []).append(consumer)
        self.retry_spans[queue] = retry_span
        return consumer

    def write(self, consumer, at, *texts, stream=STREAM):
        events = self._events.setdefault(consumer.log_group, [])
        events += [LogEvent(round(at, 3), stream, text) for text in texts]

    def invocation(self, consumer, at, *texts, stream=STREAM, status=""):
        """Writes the lines between START and END, all in the same millisecond."""
        self._requests += 1
        request = f"RequestId: {uuid.UUID(int=self._requests)}"
        report = f"REPORT {request}\tDuration: 2.00 ms\t{status and f'Status: {status}'}\n"
        lines = f"START {request} Version: $LATEST\n", *texts, f"END {request}\n", report
        self.write(consumer, at, *lines, stream=stream)

    def consumers(self, queue):
        self._call("consumers", queue)
        return list(self._consumers.get(queue, []))

    def retry_span(self, queue):
        self._call("retry_span", queue)
        return self.retry_spans.get(queue)

    def events(self, group, start, end, *, term="", stream=""):
        if end < start:
            raise CallFailed("The end is before the start.", "InvalidParameterException")
        found = [
            event
            for event in sorted(self._events.get(group, []), key=lambda event: event.at)
            if start <= event.at <= end and term in event.text and stream in ("", event.stream)
        ]
        pages = [found[at : at + self.page_size] for at in range(0, len(found), self.page_size)]
        for page in [[]] * self.empty_pages + pages or [[]]:
            self._call("events", group)
            yield page

    def _call(self, name, resource):
        self.calls.append((name, resource))
        if self.clock:
            self.clock.sleep(self.latency)
        if resource in self.denied:
            raise CallFailed(f"Could not read {resource}: not authorized", "AccessDeniedException")
