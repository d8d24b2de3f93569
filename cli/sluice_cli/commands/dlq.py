"""`dlq`: looks at dead letters, and retries or discards them."""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attrs import asdict
from typer import Argument, Option, Typer

from sluice import arns
from sluice.ports import SluiceError
from sluice.settings import RATE
from sluice_cli.commands.options import (
    Json,
    Yes,
    read_option,
    with_account_options,
    with_stack_options,
)
from sluice_cli.terminal import announce, confirm, counted, err, print_json, say, showing_progress

if TYPE_CHECKING:
    from sluice.inspector.state import Group
    from sluice_cli.services.dead_letters.service import DeadLetterService
    from sluice_cli.services.stack import StackOptions

app = Typer(help="Look at dead letters, and retry or discard them.", no_args_is_help=True)

MAX_PROBLEMS_SHOWN = 5
GROUP_HELP = "A group's id, or the start of one."
GroupId = Annotated[str, Argument(help=GROUP_HELP)]


@app.command("list")
@with_stack_options
def list_(*, options: "StackOptions", as_json: Json = False) -> None:
    """List the groups of collected letters."""
    from sluice_cli.services.dead_letters.views import list_groups

    with showing_progress() as on_progress:
        found = list_groups(_service(options), on_progress)
    if as_json:
        print_json([_as_json(each.group) | {"action": each.action} for each in found.groups])
        return
    for each in found.groups:
        _show_group(each.group, each.action)
    say(f"{counted(found.letters, 'letter')} in {counted(len(found.groups), 'group')}.")
    for arn in found.sampled_queues:
        name = arns.name_of(arn)
        say(f"{name} is only sampled, so it is not counted here. See: sluice dlq peek {arn}", "dim")


@app.command()
@with_stack_options
def show(group: GroupId, *, options: "StackOptions", as_json: Json = False) -> None:
    """Show one group and its first letters, with secrets masked."""
    from sluice_cli.services.dead_letters.views import show_group

    with showing_progress() as on_progress:
        found = show_group(_service(options), group, on_progress)
    letters = [
        asdict(each, filter=lambda _, value: value is not None) for each in found.first_letters
    ]
    if as_json:
        print_json(_as_json(found.group) | {"action": found.action, "letters": letters})
        return
    _show_group(found.group, found.action)
    for letter in letters:
        for name, value in letter.items():
            say(f"  {name.capitalize() + ':':9}{value}")
        say()
    everything = counted(found.group.count, "letter")
    say(f"To print the group's {everything} unmasked: sluice dlq export {found.group.id}", "dim")


@app.command()
@with_stack_options
def export(group: GroupId, *, options: "StackOptions") -> None:
    """Print a group's letters as JSON Lines, whole and not masked."""
    from sluice_cli.services.dead_letters.exports import export_lines

    with showing_progress() as on_progress:
        for line in export_lines(_service(options), group, on_progress):
            print(line)


@app.command()
@with_stack_options
def retry(
    group: Annotated[str | None, Argument(help=GROUP_HELP)] = None,
    everything: Annotated[bool, Option("--all", help="Retry every group.")] = False,
    edited: Annotated[
        Path | None, Option("--from", help="Retry the letters in this export, as you edited them.")
    ] = None,
    to: Annotated[
        str | None, Option(help="Send them to this queue or function instead of their source.")
    ] = None,
    rate: Annotated[str, Option(help="How fast to send, such as 10/s or 30/min.")] = "10/s",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be sent.")] = False,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Send letters back to where they came from."""
    from sluice_cli.services.dead_letters.retry import plan_retry, run_retry

    if not (group or everything or edited) or (group and everything):
        raise SluiceError("Give a GROUP, or --all, or --from FILE.")
    is_bare_number = rate.replace(".", "").isdigit()
    per_second = read_option("--rate", RATE, f"{rate}/s" if is_bare_number else rate)
    service = _service(options, is_announced=True)
    with showing_progress() as on_progress:
        plan = plan_retry(service, group, edited, to, on_progress)
        if plan.skipped_lines:
            lines = counted(plan.skipped_lines, "line")
            say(f"Skipping {lines}: already retried or discarded, or in another group.", to=err)
        for each in plan.routes:
            letters, verb = counted(each.count, "letter"), "would go" if dry_run else "will go"
            say(f"{each.group.id}: {letters} {verb} to {each.target}", to=err)
        retried, problems = 0, plan.refusals
        if not dry_run:
            result = run_retry(service, plan, per_second, on_progress)
            retried, problems = result.retried, problems + result.problems
    if as_json:
        print_json({"selected": plan.total, "retried": retried}, indent=None)
    elif dry_run:
        say(f"Would retry {counted(plan.total, 'letter')}.")
    else:
        say(f"Retried {counted(retried, 'letter')}.")
    if problems:
        shown, others = problems[:MAX_PROBLEMS_SHOWN], problems[MAX_PROBLEMS_SHOWN:]
        more = f" That leaves out {counted(len(others), 'more problem')}." if others else ""
        raise SluiceError(" ".join(shown) + more)


@app.command()
@with_stack_options
def discard(
    group: GroupId, yes: Yes = False, *, options: "StackOptions", as_json: Json = False
) -> None:
    """Delete a group's letters permanently."""
    from sluice_cli.services.dead_letters.discard import plan_discard, run_discard

    service = _service(options, is_announced=True)
    plan = plan_discard(service, group)
    if plan.group.count and not yes:
        say(f"{_size_and_source(plan.group)}: {plan.group.cause or plan.group.sample}", to=err)
        if not confirm("Delete them permanently?"):
            raise SluiceError("Nothing was discarded. Answer y, or give --yes.")
    with showing_progress() as on_progress:
        discarded = run_discard(service, plan, on_progress)
    if as_json:
        print_json({"discarded": discarded}, indent=None)
    else:
        say(f"Discarded {counted(discarded, 'letter')}.")


@app.command()
@with_account_options
def peek(
    queue: Annotated[str, Argument(help="Any queue's name, URL or ARN.")],
    limit: Annotated[
        int, Option(min=1, max=50_000, help="About how many messages to look at.")
    ] = 1000,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Group the messages in any queue by cause. It needs no stack, and deletes nothing."""
    from sluice_cli.services.dead_letters.peek import peek_queue

    with showing_progress() as on_progress:
        found = peek_queue(options.for_queue(queue).find_session(), queue, limit, on_progress)
    if as_json:
        print_json([_as_json(group) for group in found.groups])
    else:
        for group in found.groups:
            _show_group(group)
    say(f"Looked at {found.seen:,} of about {counted(found.depth, 'message')}.", to=err)
    if found.is_cut_short_by_fifo:
        say("A FIFO queue shows only the first ten messages of each message group.", to=err)


def _service(options: "StackOptions", *, is_announced: bool = False) -> "DeadLetterService":
    from sluice_cli.services.dead_letters.service import DeadLetterService

    stack = options.find_stack()
    if is_announced:
        announce(stack)
    return DeadLetterService.of(stack)


def _as_json(group: "Group") -> dict[str, Any]:
    from sluice.inspector.digest import shown_file

    rows = [{"file": shown_file(file), "row": row} for file, row in group.rows]
    return {
        "id": group.id,
        "count": group.count,
        "queue": group.signature.queue,
        "source": group.signature.source,
        "cause": group.cause,
        "transient": group.signature.is_transient,
        "first_seen": datetime.fromtimestamp(group.first_seen, UTC).isoformat(),
        "last_seen": datetime.fromtimestamp(group.last_seen, UTC).isoformat(),
        "sample": group.sample,
        "returned": group.retried,
        **({"rows": rows} if rows else {}),
    }


def _show_group(group: "Group", action: str = "") -> None:
    from sluice.inspector import digest

    say(f"{group.id}  {_size_and_source(group)}", "bold")
    for line in digest.facts(group):
        say(f"  {line}")
    if action:
        say(f"  Sluice: {action}")
    say()


def _size_and_source(group: "Group") -> str:
    return f"{counted(group.count, 'letter')} from {arns.name_of(group.signature.source)}"
