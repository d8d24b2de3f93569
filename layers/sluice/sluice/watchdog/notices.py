"""The text of the watchdog's notices."""

from sluice.notices import Notice, span
from sluice.ports import Depth
from sluice.watchdog.state import Problem

# For each kind of problem: the title, what was seen, and what to do.
_TEXTS = {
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
    title, finding, advice = _TEXTS[problem.kind]
    figures = f"The backlog was {problem.initial_backlog:,} at the start. {counts(depth)}"
    text = f"{finding.format(span=span(now - problem.since))} {figures}\n\n{advice}"
    return Notice(title.format(queue=queue_name), text)


def counts(depth: Depth) -> str:
    return f"Now {depth.visible:,} messages are waiting, and {depth.in_flight:,} are in flight."


def unreadable(queue_name: str, error: str) -> Notice:
    advice = (
        "Check that the queue exists in the stack's region, and that its access policy lets the "
        "watchdog's role read its attributes."
    )
    return Notice(f"Cannot watch {queue_name}", f"{error}\n\n{advice}", "warning")
