"""Looks in a Lambda consumer's logs for the reason that SQS moved a message to its DLQ.

SQS gives no cause for a redrive. The search looks for the message's id, and reads the invocation
that logged it. If the id is not logged, it looks for errors at the time of the message's receives.
That is weaker evidence, so a finding always says which of the two it is.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Literal, Self

from attrs import define, evolve, frozen

from sluice import arns
from sluice.inspector import log_lines
from sluice.inspector.grouping import CAUSE_LENGTH, masked_or_hidden
from sluice.inspector.log_lines import ERROR_TERMS, LoggedError
from sluice.masking import masked_body, masked_error, masked_lines, masked_text
from sluice.ports import CallFailed, Clock, Consumer, LogEvent, Logs, Message
from sluice.signatures import pattern_of

MAX_FAILURES = 3
MAX_CALLS = 50  # For the search by id, and again for the search by time.
MAX_PAGES_FOR_ID, MAX_PAGES = 10, 5  # For one query, so that it cannot use up every call.
MAX_MENTIONS = 3  # How many invocations are read for each letter.
MAX_PATTERNS = 100
MAX_LINES, LINE_LENGTH = 30, 300

# These are in seconds.
SLACK = 30
USUAL_RETRY_SPAN = 900  # For a queue whose attributes cannot be read.
LOOK_BACK = 5  # An error can come just before the line that names the message.
FIFO_LOOK_BACK = 86_400

_LAMBDA_STREAM = re.compile(r"\d{4}/\d\d/\d\d/(?P<function>[\w-]*)\[[\w$.]+\]\[?[0-9a-f]*\]?")


@frozen
class Failure:
    """One dead letter, without its body."""

    message_id: str
    sent_at: float
    first_received_at: float | None
    seen_at: float
    """When Sluice collected or sampled it. Every receive by the consumer was before this."""

    @classmethod
    def of(cls, message: Message, seen_at: float) -> Self:
        first = message.system.get("ApproximateFirstReceiveTimestamp", "")
        milliseconds = int(first) if first.isdecimal() else 0
        return cls(message.id, message.sent_at, milliseconds / 1000 or None, seen_at)


@frozen
class Finding:
    found_by: Literal["message id", "time"] | None
    summary: str
    """Says how the error was found, or why nothing was."""
    function: str = ""
    log_group: str = ""
    message_id: str = ""
    at: float | None = None
    stream: str = ""
    error: str = ""
    lines: tuple[str, ...] = ()
    """The error's trace, if it has one. If there is no error, the line that has the id."""
    problem: str = ""
    """The error of a call that stopped the search."""


def explain(
    logs: Logs,
    source: str,
    failures: Sequence[Failure],
    clock: Clock,
    until: float,
    may_read: Callable[[str], bool] = lambda _: True,
) -> Finding:
    """`source` is the ARN of the queue that the letters came from. No call starts after `until`."""
    queue = arns.name_of(source)
    if not failures:
        return Finding(None, "There is no letter to look for in the logs.")
    if clock.time() >= until:
        return Finding(None, "There was no time left to search the logs.")
    try:
        consumers = logs.consumers(source)
        allowed = [each for each in consumers if may_read(each.log_group)]
        retry_span = logs.retry_span(source) if allowed and clock.time() < until else None
    except CallFailed as error:
        return _refused(f"find the function that reads {queue}", error)
    if not consumers:
        return Finding(None, f"No Lambda function reads {queue}, so no logs were searched.")
    if not allowed:
        summary = f"Sluice is not allowed to read the log group {consumers[0].log_group}."
        return Finding(None, summary, consumers[0].function, consumers[0].log_group)

    # The search by id covers days, and must leave time for the other.
    by_id = _Budget(clock, (clock.time() + 2 * until) / 3)
    by_time = _Budget(clock, until)
    searches = [
        _Search(logs, each, source.endswith(".fifo"), retry_span, failures[:MAX_FAILURES])
        for each in allowed
    ]
    refusal = None
    for method, budget in (_Search.by_id, by_id), (_Search.by_time, by_time):
        without_error = None
        for search in list(searches):
            try:
                finding = method(search, budget)
            except CallFailed as error:
                searches.remove(search)
                failed = _refused(f"search the log group {search.consumer.log_group}", error)
                refusal = refusal or search.about_consumer(failed)
                continue
            if finding and finding.error:
                return finding
            without_error = without_error or finding
        if without_error:  # An error found by time would be another invocation's.
            return without_error
    return refusal or searches[0].about_consumer(
        _nothing(allowed, is_complete=not (by_id.cuts or by_time.cuts))
    )


def receive_window(
    failure: Failure, consumer: Consumer, retry_span: float | None, *, is_fifo: bool
) -> tuple[float, float]:
    """From when until when the consumer worked on the message, as far as the letter shows."""
    retry_span = USUAL_RETRY_SPAN if retry_span is None else retry_span
    span = retry_span + consumer.timeout + consumer.batching_window
    first, last = failure.first_received_at, failure.seen_at
    if is_fifo:
        # A FIFO queue resets the sent time at the move, so a later receive was from the DLQ.
        last = failure.sent_at
        start = first if first is not None and first < last else last - span
    else:
        # The consumer's retries take time, so a receive just before `seen_at` was Sluice's own.
        is_consumers = first is not None and first < last - min(max(retry_span, 5), 60)
        start = first if first is not None and is_consumers else failure.sent_at
    return start - SLACK, max(start, min(start + span, last)) + SLACK


@define
class _Budget:
    clock: Clock
    until: float
    calls: int = MAX_CALLS
    cuts: int = 0
    """How many queries were not read to their end."""

    def read(self, pages: Iterator[list[LogEvent]], max_pages: int) -> Iterator[LogEvent]:
        for _ in range(max_pages):
            if self.calls <= 0 or self.clock.time() >= self.until:
                break
            if (page := next(pages, None)) is None:
                return
            self.calls -= 1
            yield from page
        self.cuts += 1


@frozen
class _Search:
    """The search of one consumer's logs."""

    logs: Logs
    consumer: Consumer
    is_fifo: bool
    retry_span: float | None
    failures: Sequence[Failure]

    @property
    def name(self) -> str:
        return arns.name_of(self.consumer.function)

    def by_id(self, budget: _Budget) -> Finding | None:
        without_error = None
        for failure in self.failures:
            for hit in islice(self._mentions(failure, budget), MAX_MENTIONS):
                finding = self._read_invocation(failure, hit, budget)
                if finding.error:
                    return finding
                without_error = without_error or finding
        return without_error

    def by_time(self, budget: _Budget) -> Finding | None:
        counts, nearest = Counter[str](), dict[str, tuple[LogEvent, LoggedError]]()
        for event, error in self._errors(budget):
            pattern = pattern_of(error.headline[: 2 * CAUSE_LENGTH])
            if pattern in nearest or len(nearest) < MAX_PATTERNS:
                counts[pattern] += 1
                if pattern not in nearest or self._gap(event) < self._gap(nearest[pattern][0]):
                    nearest[pattern] = event, error
        if not counts:
            return None
        event, error = nearest[
            min(counts, key=lambda each: (-counts[each], self._gap(nearest[each][0])))
        ]
        # The query gave single events, and the rest of a trace may be in the ones around it.
        for entry in log_lines.joined(self._invocation(event, budget)):
            if event.text.strip() in entry.text:
                error = log_lines.error_in(entry.text) or error
                break
        summary = (
            f"Found by time, and not by message id: {self.name} logged this error at the time of "
            "the message's receives. It may be about another message."
        )
        failure = min(self.failures, key=lambda each: self._gap(event, [each]))
        return self._finding("time", summary, failure, event, error)

    def about_consumer(self, finding: Finding) -> Finding:
        return evolve(finding, function=self.consumer.function, log_group=self.consumer.log_group)

    def _window(self, failure: Failure) -> tuple[float, float]:
        return receive_window(failure, self.consumer, self.retry_span, is_fifo=self.is_fifo)

    def _gap(self, event: LogEvent, failures: Sequence[Failure] = ()) -> float:
        """How far the event is from the nearest first receive."""
        starts = (self._window(each)[0] + SLACK for each in failures or self.failures)
        return min(abs(event.at - start) for start in starts)

    def _mentions(self, failure: Failure, budget: _Budget) -> Iterator[LogEvent]:
        """A long query can run out of calls, so the likeliest time is searched first."""
        likely, _ = self._window(failure)
        earliest = failure.sent_at - (FIFO_LOOK_BACK if self.is_fifo else 0)
        spans = [(likely, max(likely, failure.seen_at) + self.consumer.timeout + SLACK)]
        if earliest < likely:
            spans.append((earliest - SLACK, likely))
        previous = None
        for span in spans:
            for event in self._query(budget, *span, failure.message_id, MAX_PAGES_FOR_ID):
                # One invocation often logs the id several times.
                if not previous or previous.stream != event.stream or event.at > previous.at + 1:
                    yield (previous := event)

    def _read_invocation(self, failure: Failure, hit: LogEvent, budget: _Budget) -> Finding:
        cuts = budget.cuts
        found = _best_error(self._invocation(hit, budget), failure.message_id)
        event, error = found or (hit, None)
        if not error and budget.cuts > cuts:
            logged = "the id, but the search stopped before the end of that invocation."
        elif not error:
            logged = "the id, but no error in that invocation."
        elif failure.message_id in event.text:
            logged = "this error with the id."
        elif error.is_fatal:
            logged = "the id, and that invocation ended with this error."
        else:
            logged = (
                "the id and this error in the same invocation. In a batch, the error may be about "
                "another message."
            )
        summary = f"Found by message id: {self.name} logged {logged}"
        return self._finding("message id", summary, failure, event, error)

    def _errors(self, budget: _Budget) -> Iterator[tuple[LogEvent, LoggedError]]:
        windows = _merged([self._window(each) for each in self.failures])
        for term in ERROR_TERMS:
            for start, end in windows:
                for event in self._query(budget, start, end, term, MAX_PAGES):
                    # An event with several of the terms counts only once.
                    first = next((each for each in ERROR_TERMS if each in event.text), None)
                    if term == first and (error := log_lines.error_in(event.text)):
                        yield event, error

    def _query(
        self, budget: _Budget, start: float, end: float, term: str, max_pages: int
    ) -> Iterator[LogEvent]:
        pages = self.logs.events(self.consumer.log_group, start, end, term=term)
        for event in budget.read(pages, max_pages):
            # In a shared log group, a stream's name includes its function's.
            named = _LAMBDA_STREAM.match(event.stream)
            if not named or named["function"] in ("", self.name):
                yield event

    def _invocation(self, event: LogEvent, budget: _Budget) -> Iterator[LogEvent]:
        start, end = event.at - LOOK_BACK, event.at + self.consumer.timeout + SLACK
        pages = self.logs.events(self.consumer.log_group, start, end, stream=event.stream)
        return log_lines.invocation(budget.read(pages, MAX_PAGES), event)

    def _finding(
        self,
        found_by: Literal["message id", "time"],
        summary: str,
        failure: Failure,
        event: LogEvent,
        error: LoggedError | None = None,
    ) -> Finding:
        stream = event.stream
        if not _LAMBDA_STREAM.fullmatch(stream):  # Masking would take Lambda's id for a token.
            stream = masked_or_hidden(masked_text, stream, LINE_LENGTH)
        finding = Finding(found_by, summary, message_id=failure.message_id, at=event.at)
        if error:
            headline = masked_or_hidden(masked_body, error.headline, CAUSE_LENGTH)
            finding = evolve(finding, error=headline, lines=_shown(error.trace))
        else:
            line = log_lines.without_prefix(event.text)
            finding = evolve(finding, lines=(masked_or_hidden(masked_body, line, LINE_LENGTH),))
        return self.about_consumer(evolve(finding, stream=stream))


def _best_error(events: Iterator[LogEvent], message_id: str) -> tuple[LogEvent, LoggedError] | None:
    """In a batch, other messages can fail too. The order of preference is:

    1. an error that names the message;
    2. an error that ended the invocation;
    3. the first error after the id;
    4. the last error before it.
    """
    best, best_rank, is_after = None, 0, False
    for entry in log_lines.joined(events):
        is_after = is_after or message_id in entry.text
        if error := log_lines.error_in(entry.text):
            if message_id in entry.text:
                return entry, error
            rank = 3 if error.is_fatal else 2 if is_after else 1
            if rank > best_rank or rank == best_rank == 1:
                best, best_rank = (entry, error), rank
    return best


def _merged(windows: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(windows):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged


def _shown(trace: str) -> tuple[str, ...]:
    """Keeps both ends of a long trace, since runtimes differ on where the innermost call goes."""
    text = masked_or_hidden(lambda text, _: masked_lines(text), trace.expandtabs(4), 0)
    lines = [line[:LINE_LENGTH] for line in text.splitlines() if line.strip()]
    if len(lines) > MAX_LINES:
        lines[MAX_LINES // 2 - 1 : -MAX_LINES // 2] = ["…"]
    return tuple(lines)


def _refused(purpose: str, error: CallFailed) -> Finding:
    reason = "access was denied" if "AccessDenied" in error.code else "a call to AWS failed"
    return Finding(None, f"Sluice could not {purpose}: {reason}.", problem=masked_error(error))


def _nothing(consumers: Sequence[Consumer], *, is_complete: bool) -> Finding:
    names = " and ".join(sorted({arns.name_of(each.function) for each in consumers}))
    if is_complete:
        return Finding(
            None,
            f"The logs of {names} have neither the message's id nor an error at the time of its "
            "receives.",
        )
    return Finding(
        None,
        f"The search ran out of time or calls before it found anything in the logs of {names}.",
    )
