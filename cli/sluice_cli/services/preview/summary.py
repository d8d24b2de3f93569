"""Runs a whole preview, and keeps only as much of it as a person would read."""

import codecs
from collections.abc import Iterator

from attrs import frozen

from sluice.jobs.job import Body
from sluice_cli.services.preview.repeats import Dropped
from sluice_cli.services.preview.run import Call, Failed, Preview, Totals
from sluice_cli.services.progress import OnProgress, ignore

SHOWN_CALLS = 3
SHOWN_ROWS = 50
SHOWN_CHARACTERS = 1000


@frozen
class Summary:
    calls: list[tuple[Call, str]]
    """The first few, each with the start of its body."""
    unsent: list[str]
    """A sentence on each of the first rows that would fail or be dropped."""
    totals: Totals
    seconds: float | None

    @property
    def more_unsent(self) -> int:
        return self.totals.failed + self.totals.dropped - len(self.unsent)


def summarise(preview: Preview, on_progress: OnProgress = ignore) -> Summary:
    calls, unsent = list[Call](), list[str]()
    for each in preview.outcomes(on_progress):
        if isinstance(each, Call):
            calls += [each] if len(calls) < SHOWN_CALLS else []
        elif len(unsent) < SHOWN_ROWS:
            unsent.append(why_not_sent(each))
    shown = [(call, _start_of(call.request.body)) for call in calls]
    return Summary(shown, unsent, preview.totals, preview.seconds)


def why_not_sent(outcome: Failed | Dropped) -> str:
    if isinstance(outcome, Failed):
        return f"Row {outcome.row} would fail: {outcome.cause}"
    start = f"Row {outcome.row} would be dropped: It has the key of row {outcome.earlier_row}"
    return start + (", but other values. See `send_changed`." if outcome.is_changed else ".")


def decoded(body: Body | None) -> Iterator[str]:
    chunks = [body] if isinstance(body, bytes) else body or []
    return codecs.iterdecode(chunks, "utf-8", "replace")


def _start_of(body: Body | None) -> str:
    text = next(decoded(body), "")
    return text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS)
