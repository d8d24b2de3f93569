"""`preview`: the requests that a file would make, and the rows that would not be sent."""

import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from sluice.notices import span
from sluice.ports import SluiceError
from sluice_cli.commands.options import Json, names_a_stack, value_or_file, with_stack_options
from sluice_cli.terminal import announce, counted, err, say, showing_progress

if TYPE_CHECKING:
    from sluice_cli.services.preview.run import Call, Outcome, Preview
    from sluice_cli.services.stack import StackOptions

app = Typer()


@app.command(context_settings={"allow_extra_args": True})
@with_stack_options
def preview(
    context: Context,
    file: Annotated[str, Argument(help="The file that you would upload, or - for standard input.")],
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="NAME=VALUE",
            help="A processor setting. Without a stack option too, no stack is used.",
        ),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any row would fail.")] = False,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Show the requests that a file would make, and the rows that would fail. It sends nothing."""
    from sluice_cli.services.preview import setup
    from sluice_cli.services.preview.run import Preview
    from sluice_cli.services.stack import NoStack

    if context.args:  # Typer's own error would print the extra words, which may be a secret.
        raise SluiceError("Give one file, and put each NAME=VALUE that has spaces in quotes.")
    given = dict(map(_assignment, assignments or []))
    with _seekable(file) as source:
        try:
            stack = options.find_stack() if names_a_stack(context) or not given else None
        except NoStack as error:
            raise SluiceError(
                f"{error} Or give only --set values, such as --set url=URL."
            ) from None
        if stack:
            announce(stack)
        chosen = setup.choose(stack, given, "input" if file == "-" else Path(file).name)
        for warning in chosen.warnings:
            say(f"Warning: {warning}", "yellow", to=err)
        found = Preview(source, chosen)
        if as_json:
            _print_json(found.outcomes())
        else:
            _show(found, has_rows=chosen.settings.payload == "rows")
    if strict and found.totals.failed:
        raise SluiceError(f"{counted(found.totals.failed, 'row')} would fail.")


def _assignment(text: str) -> tuple[str, str]:
    from sluice_cli.services import settings

    name, equals, value = text.partition("=")
    if not equals or len(name.split()) != 1:  # The error omits the text: it may be a secret.
        raise SluiceError("--set takes NAME=VALUE, such as --set method=put.")
    definition = settings.find_in("processor", name)
    return definition.short_name, value_or_file(definition.reader, value)


@contextmanager
def _seekable(file: str) -> Iterator[IO[bytes]]:
    """The file is read more than once, so a pipe is copied."""
    from sluice.processor.files.rows import BadFile
    from sluice_cli.services.send import copy_input

    with ExitStack() as files:
        source = sys.stdin.buffer if file == "-" else files.enter_context(Path(file).open("rb"))
        if file != "-" and Path(file).is_file():
            yield source
            return
        try:
            copy_input(source, copy := files.enter_context(tempfile.TemporaryFile()))
        except BadFile as error:
            raise SluiceError(f"{file}: {error}") from None
        yield copy


def _print_json(outcomes: Iterable["Outcome"]) -> None:
    """Writes the list piece by piece, because it may be larger than the memory."""
    from sluice_cli.services.preview.run import Call
    from sluice_cli.services.preview.summary import decoded, why_not_sent

    write, separator = sys.stdout.write, "\n"
    write("[")
    for each in outcomes:
        if not isinstance(each, Call):
            say(why_not_sent(each), to=err)
            continue
        request = each.request
        start = {"method": request.method, "url": request.url, "headers": request.headers}
        write(f'{separator}  {json.dumps(start)[:-1]}, "body": "')
        for text in decoded(request.body):
            write(json.dumps(text)[1:-1])
        write('"}')
        separator = ",\n"
    write("\n]\n")


def _show(preview: "Preview", *, has_rows: bool) -> None:
    from sluice_cli.services.preview.summary import summarise
    from sluice_cli.services.progress import ignore

    with showing_progress() as on_progress:
        found = summarise(preview, on_progress if err.is_terminal else ignore)
    totals = found.totals
    for number, (call, body) in enumerate(found.calls, 1):
        _show_call(f"Request {number} of {totals.calls:,}", call, body)
    for line in found.unsent:
        say(line, "yellow")
    if found.more_unsent:
        say(f"… and {found.more_unsent:,} more.", "yellow")
    if found.unsent:
        say()
    summary = f"{counted(totals.sent, 'row') if has_rows else 'The file'} would be sent"
    summary += f" in {counted(totals.calls, 'call')}."
    if totals.failed:
        summary += f" {counted(totals.failed, 'row')} would fail."
    if totals.dropped:
        summary += f" {counted(totals.dropped, 'repeated row')} would be dropped."
    say(summary, "bold")
    if (seconds := found.seconds) is None:
        say("Set `rate` for an estimate of the time.")
    elif seconds >= 1.5:
        say(f"Within the limits, that takes about {span(seconds)}, or longer if the API is slow.")
    elif totals.calls:
        say("Within the limits, that takes a second or less, or longer if the API is slow.")
    say("Nothing was sent. --json lists every request, and every row that is not sent.", "dim")


def _show_call(title: str, call: "Call", body: str) -> None:
    request, rows = call.request, call.rows
    if len(rows) > 1:
        title += f", for {len(rows):,} rows from {rows[0]} to {rows[-1]}"
    elif rows:
        title += f", for row {rows[0]}"
    say(title, "bold")
    say(f"  {request.method} {request.url}")
    for name, value in request.headers.items():
        say(f"  {name}: {value}", "dim")
    for line in body.removesuffix("\n").split("\n") if body else []:
        say(f"  {line}")
    say()
