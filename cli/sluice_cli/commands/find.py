"""`find`: says which upload, row, job or dead letter holds a value, and what became of it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from sluice.notices import moment
from sluice.ports import SluiceError
from sluice_cli import upload_text
from sluice_cli.commands.options import Json, with_stack_options
from sluice_cli.terminal import err, print_json, say, showing_progress

if TYPE_CHECKING:
    from sluice_cli.services.find.run import Match
    from sluice_cli.services.stack import StackOptions

app = Typer()


@app.command()
@with_stack_options
def find(
    text: Annotated[str, Argument(help="A value, such as an order number or a file's name.")],
    days: Annotated[int, Option(min=1, max=120, help="How many days of uploads to search.")] = 7,
    is_partial: Annotated[
        bool, Option("--partial", help="Also match inside a longer word or number.")
    ] = False,
    limit: Annotated[
        int, Option(min=1, max=10_000, help="The most matches in uploads, and in dead letters.")
    ] = 20,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Say which upload, row, job key or dead letter holds a value, and what became of it."""
    from sluice_cli.services.find import run

    stack = options.find_stack()
    with showing_progress() as on_progress:
        found = run.find(stack, text, days, limit, on_progress, is_partial=is_partial)
    if as_json:
        matches, not_searched = list(map(_as_json, found.matches)), list(found.not_searched)
        print_json({"matches": matches, "has_more": found.has_more, "not_searched": not_searched})
    else:
        for match in found.matches:
            heading, *lines = _describe(match)
            say(heading, "bold")
            for line in filter(None, lines):
                say(f"  {line}")
        if not found.matches:
            hint = "" if is_partial else " To match inside a longer word or number, give --partial."
            say(f"Nothing was found.{hint}")
        if found.has_more:
            say("There are more matches. To see them, raise --limit.", to=err)
        say("Not searched:", "dim", to=err)
        for sentence in found.not_searched:
            say(f"  {sentence}", "dim", to=err)
    if found.errors:
        raise SluiceError(f"The search is not complete. {found.errors[0]}")


def _describe(match: "Match") -> Iterator[str]:
    when = moment(match.at) if match.at else ""
    if report := match.report:
        outcome = match.outcome
        if outcome == "repeated":
            outcome = "not sent, as a record with its key had been delivered"
        if outcome == "waiting" and report.state == "paused":
            outcome = "waiting, as the upload is paused"
        yield f"{f'Row {match.row} of ' if match.row else ''}{report.upload}: {outcome}"
        yield f"Upload {report.short_id} arrived {when}"
        yield "" if match.row else upload_text.counts(report)
    elif match.kind == "job":
        yield f"The job with this key: {f'delivered {when}' if when else 'being delivered'}"
    else:
        yield f"A dead letter in the group {match.group}: failed"
        yield f"Collected {when}, at {match.archive}"
    yield match.cause and f"Cause: {match.cause}"
    yield match.content


def _as_json(match: "Match") -> dict[str, Any]:
    return {
        "kind": match.kind,
        "outcome": match.outcome,
        "at": upload_text.iso(match.at),
        "cause": match.cause or None,
        "content": match.content or None,
        "upload": upload_text.as_json(match.report) if match.report else None,
        "row": match.row,
        "group": match.group,
        "archive": match.archive,
    }
