"""`history`: what the invalidator sent, and why."""

import json
import math
import time
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from attrs import asdict
from typer import Option, Typer

from sluice.notices import span
from sluice.ports import SluiceError
from sluice_cli.commands.options import TIME_HELP, Distributions, Json, with_stack_options
from sluice_cli.terminal import counted, err, print_json_lines, say

if TYPE_CHECKING:
    from sluice.invalidator.state import HistoryEntry, Invalidation
    from sluice_cli.services.stack import StackOptions

app = Typer()

DEFAULT_SPAN = 30 * 86400


@app.command()
@with_stack_options
def history(
    distribution: Distributions = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help=f"{TIME_HELP} By default, 30 days are listed.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help=TIME_HELP)] = None,
    key: Annotated[str, Option(help="Only where this key, or one that starts so, changed.")] = "",
    limit: Annotated[int | None, Option(min=1, help="The most entries to show.")] = None,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """List the invalidations, newest first, with the reason for each wildcard."""
    from sluice_cli.services import history as service

    now = time.time()
    end = math.inf if until is None else service.read_time("--until", until, now)
    start = (
        min(now, end) - DEFAULT_SPAN if since is None else service.read_time("--since", since, now)
    )
    if start > end:
        raise SluiceError("--since must be earlier than --until.")
    wanted = service.Filter(start, end, distribution or [], key)
    stack = options.find_stack()
    found = islice(service.entries(stack, wanted), limit)
    for typed in wanted.distributions:  # One that has been removed may still have a history.
        if typed.strip().upper() not in stack.distributions():
            say(f"Warning: {typed} is not one of the stack's distributions.", "yellow", to=err)
    if as_json:
        print_json_lines((json.dumps(_as_json(each)) for each in found), as_list=True)
        return
    count = 0
    for count, entry in enumerate(found, 1):
        if count > 1:
            say()
        _show_entry(entry)
    if not count:
        say("No invalidation matches.")
        if key:
            say("--key takes the start of an object's key, with its origin path.", "dim", to=err)


def headline(result: "Invalidation") -> str:
    if not result.path_count:
        return f"{result.distribution}: nothing to invalidate"
    what = f"invalidation {result.id}" if result.id else "dry run, nothing sent"
    changes = f", for {counted(result.changes, 'change')}" if result.changes else ""
    return f"{result.distribution}: {what}{changes}"


def show_paths(result: "Invalidation") -> None:
    for reason in dict.fromkeys(result.reasons.values()):
        paths = [path for path, each in result.reasons.items() if each == reason]
        say(f"  Why {', '.join(paths)}: {reason}")
    for path in result.paths:
        say(f"  {path}", "bold")
    if more := result.path_count - len(result.paths):
        say(f"  and {more:,} more")


def _show_entry(entry: "HistoryEntry") -> None:
    from sluice_cli.services.plan import cost_of

    result, changes = entry.invalidation, entry.changes
    at = datetime.fromtimestamp(result.at, UTC)
    say(f"{at:%Y-%m-%d %H:%M:%S} UTC  {headline(result)}", "green" if result.id else "yellow")
    facts = [f"Trigger: {entry.trigger}."]
    if changes.latest:
        facts.append(f"Delay: {span(entry.delay)} after the last upload.")
    if result.path_count:
        facts.append(f"Cost: ${cost_of(result.path_count):.3f}{' if sent' * entry.is_dry_run}.")
    say(f"  {' '.join(facts)}")
    if sample := changes.some_keys():
        others = " and others" if changes.folders or len(changes.keys) > len(sample) else ""
        buckets, _, keys = zip(*(name.partition("/") for name in sample), strict=True)
        shown = keys if len(set(buckets)) == 1 else [f"s3://{name}" for name in sample]
        say(f"  Changed: {', '.join(shown)}{others}")
    if changes.skipped:
        say(f"  Skipped as identical: {counted(changes.skipped, 'upload')}")
    show_paths(result)


def _as_json(entry: "HistoryEntry") -> dict[str, object]:
    from sluice_cli.services.plan import cost_of

    return asdict(entry.invalidation) | {
        "trigger": entry.trigger,
        "dry_run": entry.is_dry_run,
        "delay": round(entry.delay, 1),
        "first_change_at": entry.changes.since,
        "cost_usd": cost_of(entry.invalidation.path_count),
        "skipped": entry.changes.skipped,
        "sample": [f"s3://{name}" for name in entry.changes.some_keys()],
    }
