"""How the commands and the demo put an upload's report into words and into JSON."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from sluice.notices import moment, span
from sluice_cli.terminal import counted

if TYPE_CHECKING:
    from sluice.processor.uploads.state import CauseCount, UploadReport
    from sluice_cli.services.stack import StackOptions
    from sluice_cli.services.uploads.views import Processor, UploadView

MAX_LISTED = 5
# For each change: the state that it leads to, the states that it changes, and what it reports.
CHANGES = {
    "pause": ("paused", ["sending"], "Paused. Its calls stop within ten seconds."),
    "resume": ("sending", ["paused"], "Resumed."),
    "cancel": ("cancelled", ["sending", "paused"], "Cancelled. Its calls stop within ten seconds."),
}


def as_json(report: "UploadReport") -> dict[str, Any]:
    return {
        "key": report.upload.key,
        "state": report.state,
        "rows": report.rows or 0,
        "delivered": report.delivered,
        "failed": report.failed,
        "cancelled": report.cancelled,
        "waiting": report.waiting,
        "repeated": report.repeated,
        "rows_known": report.rows is not None,
        "reason": report.reason or None,
        "id": report.id,
        "bucket": report.upload.bucket,
        "version": report.upload.version,
        "arrived_at": iso(report.arrived_at),
        "ended_at": iso(report.ended_at),
    }


def view_as_json(view: "UploadView") -> dict[str, Any]:
    return as_json(view.report) | {
        "causes": [{"cause": c.example, "rows": c.rows, "row": c.row or None} for c in view.causes],
        "finishes_at": iso(view.finishes_at),
        "holds": list(_processor_holds(view.processor)),
        "waits_for": [as_json(each) for each in view.holds.ahead],
        "holds_up": [as_json(each) for each in view.holds.behind],
        "other_open_uploads": [as_json(each) for each in view.others if not each.has_ended],
    }


def table(reports: Sequence["UploadReport"]) -> Iterator[str]:
    lines = [["ARRIVED", "ID", "STATE", "ROWS", "DELIVERED", "FAILED", "CANCELLED", "WAITING"]]
    for each in reports:
        numbers = each.rows, each.delivered, each.failed, each.cancelled, each.waiting
        cells = ["-" if each.rows is None else f"{number:,}" for number in numbers]
        lines.append([moment(each.arrived_at), each.short_id, each.state, *cells])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line, key in zip(lines, ["KEY", *(each.upload.key for each in reports)], strict=True):
        cells = [f"{c:{a}{w}}" for c, a, w in zip(line, "<<<>>>>>", widths, strict=True)]
        yield "  ".join([*cells, key])


def describe(view: "UploadView", options: "StackOptions") -> Iterator[str]:
    report = view.report
    ended = f", and ended {moment(report.ended_at)}" if report.ended_at else ""
    yield f"State: {report.state}. {report.reason}".strip()
    yield f"Upload {report.short_id} arrived {moment(report.arrived_at)}{ended}"
    yield counts(report)
    for cause in view.causes:
        yield f"  {cause.rows:,} failed{_example_row(cause)}: {cause.example}"
    if view.failed_otherwise:
        yield f"  {view.failed_otherwise:,} failed for other causes"
    if view.finishes_at:
        left = span(max(view.finishes_at - time.time(), 0))
        yield f"It should finish in about {left}, at {moment(view.finishes_at)}"
    elif report.state == "sending":
        yield "Its finish time is not known yet"
    yield from holds(view)
    if view.others:
        still_open = sum(not each.has_ended for each in view.others)
        yield (
            f"This key has {counted(len(view.others), 'other upload')}"
            + (f" ({still_open:,} still open)" if still_open else "")
            + f": {options.command('upload', 'list', str(report.upload))}"
        )
    yield from _next_steps(view, options)


def changed(verb: str, report: "UploadReport") -> str:
    goal, _, done = CHANGES[verb]
    return done if report.state == goal else f"It has ended, so there is nothing to {verb}."


def holds(view: "UploadView") -> list[str]:
    return [*_processor_holds(view.processor), *_fifo_holds(view)]


def counts(report: "UploadReport") -> str:
    if report.rows is None:
        return "No row was sent" if report.has_ended else "The file has not been read yet"
    delivered = f"{report.delivered:,} delivered"
    if report.repeated:
        delivered += f" ({counted(report.repeated, 'repeat')} of what had been sent before)"
    others = {"failed": report.failed, "cancelled": report.cancelled, "waiting": report.waiting}
    parts = [delivered, *(f"{number:,} {name}" for name, number in others.items() if number)]
    whole = counted(report.rows, "row") if report.copy else "1 file, sent whole"
    return f"{whole}: {', '.join(parts)}"


def command(verb: str, report: "UploadReport", options: "StackOptions", *more: str) -> str:
    """It names the upload by its id, as the key may be uploaded again before it is run."""
    return options.command("upload", verb, report.short_id, *more)


def iso(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")


def _example_row(cause: "CauseCount") -> str:
    return f" ({'row' if cause.rows == 1 else 'such as row'} {cause.row})" if cause.row else ""


def _processor_holds(processor: "Processor | None") -> Iterator[str]:
    if not processor:
        return
    status = processor.status
    if processor.bad_settings:
        names = ", ".join(processor.bad_settings)
        yield f"Nothing is sent, as the processor has a bad or missing setting: {names}"
    if processor.is_paused_by_setting:
        yield "Nothing is sent, as the setting processor/paused is true"
    if status.outage is not None:
        yield f"The circuit breaker is open, as every job fails: {status.outage}"
    if status.paused_for:
        yield f"All jobs are paused at the API's request, for {span(status.paused_for)}"
    if wait := status.quota_wait:
        yield f"{wait.reason}, so all jobs wait for {span(max(wait.until - time.time(), 0))}"


def _fifo_holds(view: "UploadView") -> Iterator[str]:
    if view.holds.ahead:
        yield f"The queue is FIFO, so it waits for {_names(view.holds.ahead)}"
    if view.holds.behind:
        yield f"The queue is FIFO, so it holds up {_names(view.holds.behind)}"
    if view.report.group and view.report.order and not view.report.has_ended:
        yield f"It holds any job that was sent after it to the message group {view.report.group}"


def _names(reports: Sequence["UploadReport"]) -> str:
    names = ", ".join(f"{each.upload.key} ({each.state})" for each in reports[:MAX_LISTED])
    return names + (f" and {len(reports) - MAX_LISTED:,} more" if reports[MAX_LISTED:] else "")


def _next_steps(view: "UploadView", options: "StackOptions") -> Iterator[str]:
    report, processor = view.report, view.processor
    if report.copy and report.rows and (report.failed or report.cancelled):
        which, flags = ("undelivered", ["--cancelled"]) if report.cancelled else ("failed", [])
        rejects = command("rejects", report, options, *flags, "-o", "rejects.csv")
        yield f"To get the {which} rows: {rejects}"
    elif report.failed or report.state == "refused":
        yield f"To see its dead letter: {options.command('dlq', 'list')}"
    if report.state == "paused":
        yield f"To go on: {command('resume', report, options)}"
        yield f"To stop for good: {command('cancel', report, options)}"
    if paused := [each for each in view.holds.ahead if each.state == "paused"]:
        yield f"To see the paused upload ahead of it: {command('show', paused[0], options)}"
    if processor and processor.bad_settings:
        yield f"To see what is wrong: {options.command('doctor')}"
    if processor and processor.is_paused_by_setting:
        yield f"To end that pause: {options.command('config', 'unset', 'processor/paused')}"
