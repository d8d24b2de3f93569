"""The text of the watchdog's notices."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sluice.notices import SECTION_BREAK, Notice, and_more, printable, span
from sluice.ports import Depth
from sluice.watchdog.state import Problem

if TYPE_CHECKING:
    from sluice.processor.uploads.state import UploadReport

MAX_FILES_NAMED = 10

# For each kind of problem: the title, what was seen, and what to do.
TEXTS = {
    "dead": (
        "Nothing is consuming {queue}",
        "Messages have waited for {span} with none in flight.",
        "Check that the consumer is running, reads this queue, and has working credentials.",
    ),
    "stuck": (
        "The backlog of {queue} is not shrinking",
        "No message has been deleted for {span}.",
        "Check the consumer's log. It may fail on every message, hang, or take longer than the "
        "visibility timeout.",
    ),
    "growing": (
        "The backlog of {queue} keeps growing",
        "For {span}, messages have arrived faster than they were processed.",
        "Add workers or raise their rate, or check whether a producer sends more than it should.",
    ),
}


def unhealthy(problem: Problem, queue_name: str, depth: Depth, now: float) -> Notice:
    title, finding, advice = TEXTS[problem.kind]
    figures = f"The backlog was {problem.initial_backlog:,} at the start. {counts(depth)}"
    text = f"{finding.format(span=span(now - problem.since))} {figures}\n\n{advice}"
    return Notice(title.format(queue=queue_name), text)


def counts(depth: Depth) -> str:
    return f"Now {depth.visible:,} messages are waiting, and {depth.in_flight:,} are in flight."


def stalled_uploads(files: Sequence["UploadReport"], options: str) -> Notice:
    """`options` select this stack on the command line."""
    cause = (
        "These uploads have rows left to send, but the job queue is empty. Their messages were "
        "lost, as happens if the queue is purged or replaced, or the stack is rolled back."
    )
    sections = [cause, *(_stalled(each, options) for each in files[:MAX_FILES_NAMED])]
    if omitted := len(files[MAX_FILES_NAMED:]):
        sections.append(and_more(f"`sluice upload list {options}` shows these uploads", omitted))
    return Notice("Uploads have stalled", SECTION_BREAK.join(sections), "warning")


def _stalled(report: "UploadReport", options: str) -> str:
    address, waiting = printable(str(report.upload)), report.waiting
    arguments = f"{report.short_id} {options}"  # The key may have been uploaded again since.
    return (
        f"{address} has {waiting:,} row{'s' * (waiting != 1)} waiting.\n"
        f"  To send the rest: sluice upload resume {arguments}\n"
        f"  To drop the rest: sluice upload cancel {arguments}"
    )


def unreadable(queue_name: str, error: str) -> Notice:
    advice = (
        "Check that the queue exists in the stack's region, and that its access policy lets the "
        "watchdog's role read its attributes."
    )
    return Notice(f"Cannot watch {queue_name}", f"{error}\n\n{advice}", "warning")
