from sluice.notices import Notice, span
from sluice.ports import Depth
from sluice.watchdog.diagnosis import Trouble

_WORDS = {
    "dead": (
        "Nothing is consuming {queue}",
        "Messages have waited for {span} with none in flight.",
        "Check that the consumer is running, reads this queue, and has working credentials.",
    ),
    "stuck": (
        "The backlog of {queue} is not shrinking",
        "No message has been deleted for {span}.",
        "Check the consumer's log: it may fail on every message, hang, or take longer than the "
        "visibility timeout.",
    ),
    "growing": (
        "The backlog of {queue} keeps growing",
        "Messages have come faster than they go for {span}.",
        "Add workers or raise their rate, or check whether a producer sends more than it should.",
    ),
}


def beginning(trouble: Trouble, queue: str, depth: Depth, now: float) -> Notice:
    title, finding, advice = _WORDS[trouble.kind]
    figures = f"The backlog was {trouble.first:,} then. {counts(depth)}"
    text = f"{finding.format(span=span(now - trouble.since))} {figures}\n\n{advice}"
    return Notice(title.format(queue=queue), text)


def counts(depth: Depth) -> str:
    return f"Now {depth.visible:,} are waiting, and {depth.in_flight:,} are in flight."


def unreadable(queue: str, error: str) -> Notice:
    advice = "Check that it exists in this region, and that its policy admits the watchdog."
    return Notice(f"Cannot watch {queue}", f"{error}\n\n{advice}", "warning")
