"""`upload`: reports on uploads, writes their rows to files, and pauses or cancels them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from sluice.notices import moment
from sluice.ports import SluiceError
from sluice_cli import upload_text as text
from sluice_cli.commands.options import Json, Yes, with_stack_options
from sluice_cli.terminal import (
    announce,
    confirm,
    counted,
    err,
    print_json,
    print_json_lines,
    say,
    showing_progress,
)

if TYPE_CHECKING:
    from sluice.processor.uploads.state import UploadReport
    from sluice_cli.services.stack import StackOptions
    from sluice_cli.services.uploads.service import UploadService

app = Typer(help="See what became of uploads, and pause or cancel them.", no_args_is_help=True)

Key = Annotated[
    str, Argument(help="An object's key or s3:// URL, for its newest upload, or an upload's id.")
]


@app.command("list")
@with_stack_options
def list_(
    key: Annotated[str | None, Argument(help="List only the uploads of this key.")] = None,
    state: Annotated[
        Literal["sending", "paused", "finished", "cancelled", "refused"] | None,
        Option(help="List only the uploads in this state."),
    ] = None,
    limit: Annotated[int, Option(min=1, max=100_000, help="The most uploads to list.")] = 50,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """List the uploads, with the newest first."""
    from sluice_cli.services.uploads.views import list_uploads

    found = list_uploads(_service(options), limit, state, key)
    if as_json:
        print_json([text.as_json(report) for report in found.uploads])
    elif found.uploads:
        for line in text.table(found.uploads):
            say(line)
    else:
        say("There are no such uploads." if key or state else "There are no uploads.")
    if found.has_more:
        say(f"There are more than {limit:,}. To see older ones, raise --limit.", to=err)


@app.command()
@with_stack_options
def show(key: Key, *, options: "StackOptions", as_json: Json = False) -> None:
    """Show an upload's state, its counts, why rows failed, and when it will finish."""
    from sluice_cli.services.uploads.views import show_upload

    service = _service(options)
    with showing_progress() as on_progress:
        view = show_upload(service, service.find(key), on_progress)
    if as_json:
        print_json(text.view_as_json(view))
        return
    say(str(view.report.upload), "bold")
    for line in text.describe(view, options):
        say(f"  {line}")


@app.command()
@with_stack_options
def rejects(
    key: Key,
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write: .csv, .xlsx or .jsonl.")
    ],
    cancelled: Annotated[bool, Option("--cancelled", help="Add the cancelled rows.")] = False,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Write the failed rows with their reasons, to be corrected and uploaded again."""
    from sluice_cli.services.uploads.rejects import write_rejects

    service = _service(options)
    report = service.find(key)
    with showing_progress() as on_progress:
        written = write_rejects(service, report, output, on_progress, with_cancelled=cancelled)
    if as_json:
        facts = {"file": str(output), "failed": written.failed, "cancelled": written.cancelled}
        print_json(facts, indent=None)
    else:
        more = f" and {counted(written.cancelled, 'cancelled row')}" if cancelled else ""
        say(f"Wrote {counted(written.failed, 'failed row')}{more} to {output}.")
    if not report.has_ended:
        say(f"The upload has {counted(report.waiting, 'row')} waiting, which may fail too.", to=err)
    if report.cancelled and not cancelled:
        say(f"To add its {counted(report.cancelled, 'cancelled row')}, give --cancelled.", to=err)


@app.command()
@with_stack_options
def results(
    key: Key,
    output: Annotated[
        Path | None,
        Option("--output", "-o", help="The file to write: .csv, .xlsx or .jsonl."),
    ] = None,
    items: Annotated[
        str | None,
        Option(help="The list in a batch's answer that has the items in order, in JMESPath."),
    ] = None,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Join the answers that keep_answers stored to their rows. By default, print JSON Lines."""
    from attrs import asdict

    from sluice.processor.files.rejects import as_json_line
    from sluice_cli.services.uploads.output import save_rows
    from sluice_cli.services.uploads.results import Counts, joined_rows

    service, counts = _service(options), Counts()
    report = service.find(key)
    if output:
        with showing_progress() as on_progress:
            save_rows(output, joined_rows(service, report, counts, items, on_progress))
        if as_json:
            print_json({"file": str(output), **asdict(counts)}, indent=None)
        else:
            written = f"{counted(counts.rows, 'row')} and {counted(counts.answered, 'answer')}"
            say(f"Wrote {written} to {output}.")
    else:  # A progress bar would take over the standard output.
        lines = (as_json_line(*each) for each in joined_rows(service, report, counts, items))
        print_json_lines(lines, as_list=as_json)
    if counts.not_kept:
        missing = counted(counts.not_kept, "delivered row")
        say(f"No answer is stored for {missing}. Was keep_answers on?", "yellow", to=err)
    if counts.shared:
        whole = f"The whole answer of its batch is given for {counted(counts.shared, 'row')}"
        advice = "--items finds no list with an entry for each item" if items else "see --items"
        say(f"{whole}: {advice}.", to=err)
    if not report.has_ended:
        say(f"The upload has {counted(report.waiting, 'row')} waiting.", to=err)


@app.command()
@with_stack_options
def pause(key: Key, *, options: "StackOptions", as_json: Json = False) -> None:
    """Stop sending an upload's rows until it is resumed."""
    service = _service(options, is_announced=True)
    _report_change(service, service.pause(service.find(key)), "pause", key, options, as_json)


@app.command()
@with_stack_options
def resume(key: Key, *, options: "StackOptions", as_json: Json = False) -> None:
    """Go on sending a paused upload."""
    service = _service(options, is_announced=True)
    report = service.resume(service.find(key))
    _report_change(service, report, "resume", key, options, as_json)
    if report.state in ("cancelled", "refused"):
        raise SluiceError(f"The upload was {report.state}, so it cannot be resumed.")


@app.command()
@with_stack_options
def cancel(key: Key, yes: Yes = False, *, options: "StackOptions", as_json: Json = False) -> None:
    """Stop an upload for good. The rows that were delivered stay delivered."""
    service = _service(options, is_announced=True)
    report = service.find(key)
    if not (report.has_ended or yes):
        say(f"{report.upload}, which arrived {moment(report.arrived_at)}", to=err)
        say(f"{text.counts(report)}. What was delivered stays delivered.", to=err)
        has_rows = report.copy and report.rows
        rest = f"the {counted(report.waiting, 'waiting row')}" if has_rows else "the file"
        if not confirm(f"Stop {rest} from being sent?"):
            raise SluiceError("Nothing was cancelled. Answer y, or give --yes.")
    _report_change(service, service.cancel(report), "cancel", key, options, as_json)


def _service(options: "StackOptions", *, is_announced: bool = False) -> "UploadService":
    from sluice_cli.services.uploads.service import UploadService

    stack = options.find_stack()
    if is_announced:
        announce(stack)
    return UploadService.of(stack)


def _report_change(
    service: "UploadService",
    report: "UploadReport",
    verb: str,
    typed: str,
    options: "StackOptions",
    as_json: bool,
) -> None:
    """If a key was typed, it also names the key's other uploads that were left alone."""
    from sluice_cli.services.uploads.views import show_upload

    goal, changed_states, _ = text.CHANGES[verb]
    with showing_progress() as on_progress:
        view = show_upload(service, report, on_progress)
    if as_json:
        print_json(text.view_as_json(view))
    else:
        say(text.changed(verb, report))
        for line in text.describe(view, options):
            say(f"  {line}")
    others = [] if report.id.startswith(typed) else view.others
    left = [each for each in others if each.state in changed_states]
    for each in left[: text.MAX_LISTED]:
        say(f"An earlier upload of this key is still {each.state}. To {verb} it:", "yellow", to=err)
        say(f"  {text.command(verb, each, options)}", to=err)
    if left and report.state != goal:
        raise SluiceError("Nothing was changed, as the key's newest upload has ended. Give an id.")
