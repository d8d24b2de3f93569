"""`dlq`: finds and explains dead letters, and retries or discards them."""

import json
import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from sluice import arns
from sluice.notices import moment
from sluice.ports import SluiceError
from sluice.settings import RATE
from sluice_cli.commands import dlq_text as text
from sluice_cli.commands.dlq_discover import discover
from sluice_cli.commands.options import (
    TIME_HELP,
    Json,
    Yes,
    with_account_options,
    with_stack_options,
)
from sluice_cli.services.options import read_option
from sluice_cli.terminal import (
    announce,
    confirm,
    counted,
    err,
    is_interactive,
    print_json,
    print_json_lines,
    say,
    showing_progress,
)

if TYPE_CHECKING:
    from sluice_cli.services.dead_letters.search import Filter
    from sluice_cli.services.dead_letters.service import DeadLetterService
    from sluice_cli.services.stack import StackOptions

app = Typer(help="Find and explain dead letters, and retry or discard them.", no_args_is_help=True)
app.command()(discover)

MAX_PROBLEMS_SHOWN = 5
GROUP_HELP = "A group's id, or the start of one."
GroupId = Annotated[str, Argument(help=GROUP_HELP)]
AnyGroupId = Annotated[str | None, Argument(help=GROUP_HELP)]
Match = Annotated[
    str | None, Option(metavar="TEXT", help="Only the letters that `dlq search TEXT` finds.")
]
Word = Annotated[
    bool, Option("--word", help="Do not match part of a word or number, such as 17 in 170.")
]
Source = Annotated[
    str, Option(help="Only letters from this source or dead-letter queue. It may have a *.")
]
Since = Annotated[str | None, Option(metavar="TIME", help=f"Only letters sent since. {TIME_HELP}")]
Until = Annotated[str | None, Option(metavar="TIME", help="Only letters sent until this time.")]


@app.command("list")
@with_stack_options
def list_(*, options: "StackOptions", as_json: Json = False) -> None:
    """List the groups of collected letters."""
    from sluice_cli.services.dead_letters.views import list_groups

    with showing_progress() as on_progress:
        found = list_groups(_service(options), on_progress)
    if as_json:
        print_json([text.group_as_json(e.group) | {"action": e.action} for e in found.groups])
        return
    for each in found.groups:
        text.show_group(each.group, each.action)
    say(f"{counted(found.letters, 'letter')} in {counted(len(found.groups), 'group')}.")
    for arn, depth in found.sampled_queues.items():
        its = (
            f"its {counted(depth, 'letter')} {'is' if depth == 1 else 'are'}" if depth else "it is"
        )
        sentence = f"{arns.name_of(arn)} is only sampled, so {its} not counted here."
        say(f"{sentence} See: sluice dlq peek {arn}", "dim")
    for arn, reason in found.not_collected.items():
        say(f"{arns.name_of(arn)} matches a pattern, but is not collected. {reason}", "yellow")
    if names := ", ".join(map(arns.name_of, found.work_queues)):
        say(f"These match a pattern, but are work queues, and so are not read: {names}", "dim")


@app.command()
@with_stack_options
def show(group: GroupId, *, options: "StackOptions", as_json: Json = False) -> None:
    """Show one group and its first letters, with secrets masked."""
    from sluice_cli.services.dead_letters.views import show_group

    with showing_progress() as on_progress:
        found = show_group(_service(options), group, on_progress)
    letters = [text.letter_as_json(each) for each in found.first_letters]
    if as_json:
        print_json(text.group_as_json(found.group) | {"action": found.action, "letters": letters})
        return
    text.show_group(found.group, found.action)
    for letter in letters:
        text.show_fields(letter)
        say()
    id_, everything = found.group.id, counted(found.group.count, "letter")
    if found.group.is_plain_redrive:
        say(f"To search the consumer's logs: {options.command('dlq', 'why', id_)}", "dim")
    export = options.command("dlq", "export", id_)
    say(f"To print the group's {everything} unmasked: {export}", "dim")


@app.command()
@with_stack_options
def why(
    group: Annotated[
        str, Argument(help=f"{GROUP_HELP} Or any queue's name, URL or ARN, which needs no stack.")
    ],
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Search a Lambda consumer's logs for the reason that its messages were dead-lettered."""
    from sluice_cli.services.dead_letters.why import explain_group, explain_queue, is_group_id

    with showing_progress() as on_progress:
        if is_one := is_group_id(group):
            found = [explain_group(_service(options), group, on_progress)]
        else:
            found = explain_queue(options.for_queue(group).find_session(), group, on_progress)
    if as_json:
        documents = [text.explanation_as_json(each) for each in found]
        print_json(documents[0] if is_one else documents)
    else:
        for each in found:
            text.show_explanation(each)
    if not found:
        say("The queue has no visible messages.", to=err)
    if problem := next((each.finding.problem for each in found if each.finding.problem), ""):
        raise SluiceError(problem)


@app.command()
@with_stack_options
def search(
    wanted_text: Annotated[str, Argument(metavar="TEXT", help="Its case does not matter.")],
    source: Source = "*",
    since: Since = None,
    until: Until = None,
    word: Word = False,
    limit: Annotated[int | None, Option(min=1, help="The most letters to show.")] = None,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Find letters by any text in their bodies, attributes or causes, in every group."""
    from sluice_cli.services.dead_letters import search as searching
    from sluice_cli.services.dead_letters.views import CHARACTERS_LISTED, letter_view

    wanted, service = _filter(wanted_text, source, since, until, is_word=word), _service(options)
    count = 0

    def documents() -> Iterator[dict[str, object]]:
        nonlocal count
        for each in islice(searching.search(service, groups, wanted, on_progress), limit):
            count += 1
            yield text.match_as_json(each, letter_view(service, each, CHARACTERS_LISTED))

    with showing_progress() as on_progress:
        groups = searching.groups_of(service, None, wanted, on_progress)
        if as_json:
            print_json_lines(map(json.dumps, documents()), as_list=True)
        else:
            for document in documents():
                text.show_match(document)
    total, stop = sum(group.count for group in groups), " Stopped at --limit." * (count == limit)
    say(f"Found {count:,} among {counted(total, 'collected letter')}.{stop}", to=err)
    if service.ports.scope.sampled:
        say("The letters in sampled queues are not searched.", "dim", to=err)


@app.command()
@with_stack_options
def export(
    group: AnyGroupId = None,
    everything: Annotated[bool, Option("--all", help="Export every group.")] = False,
    match: Match = None,
    source: Source = "*",
    since: Since = None,
    until: Until = None,
    word: Word = False,
    *,
    options: "StackOptions",
) -> None:
    """Print letters as JSON Lines, whole and not masked."""
    from sluice_cli.services.dead_letters.exports import export_lines

    if not (group or everything or match is not None) or (group is not None and everything):
        raise SluiceError("Give a GROUP, or --all, or --match TEXT.")
    wanted = _filter(match, source, since, until, is_word=word)
    with showing_progress() as on_progress:
        for line in export_lines(_service(options), group, on_progress, wanted):
            print(line)


@app.command()
@with_stack_options
def retry(
    group: AnyGroupId = None,
    everything: Annotated[bool, Option("--all", help="Retry every group.")] = False,
    match: Match = None,
    source: Source = "*",
    since: Since = None,
    until: Until = None,
    word: Word = False,
    limit: Annotated[
        int | None, Option(min=1, help="Send only this many, the oldest first, to try a fix.")
    ] = None,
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

    if not (group or everything or edited or match is not None) or (group and everything):
        raise SluiceError("Give a GROUP, or --all, or --from FILE, or --match TEXT.")
    wanted = _filter(match, source, since, until, is_word=word)
    is_bare_number = rate.replace(".", "").isdigit()
    per_second = read_option("--rate", RATE, f"{rate}/s" if is_bare_number else rate)
    service = _service(options, is_announced=True)
    with showing_progress() as on_progress:
        plan = plan_retry(service, group, edited, to, on_progress, wanted, limit)
    if plan.skipped_lines:
        lines = counted(plan.skipped_lines, "line")
        say(f"Skipping {lines}: already retried or discarded, or not selected.", to=err)
    for each in plan.routes:
        letters, verb = counted(each.count, "letter"), "would go" if dry_run else "will go"
        say(f"{each.group.id}: {letters} {verb} to {each.target}", to=err)
    if to and len(plan.sources) > 1:
        sources = ", ".join(map(arns.name_of, plan.sources))
        say(f"Warning: --to mixes the letters of several sources: {sources}", "yellow", to=err)
        # A script that gives --to is not asked, as nobody could answer.
        if not dry_run and is_interactive() and not confirm("Send them all to one target?"):
            raise SluiceError("Nothing was retried. Give a GROUP or --source to send only some.")
    retried, problems = 0, list(map(text.refusal, plan.refusals))
    if not dry_run:
        with showing_progress() as on_progress:
            result = run_retry(service, plan, per_second, on_progress)
        retried, problems = result.retried, problems + result.problems
    if as_json:
        print_json({"selected": plan.total, "retried": retried}, indent=None)
    elif dry_run:
        say(f"Would retry {counted(plan.total, 'letter')}.")
    else:
        say(f"Retried {counted(retried, 'letter')}.")
    if retried and limit:
        listing = options.command("dlq", "list")
        say(f"Once they have been processed, see how many came back: {listing}", "dim", to=err)
    if problems:
        shown, others = problems[:MAX_PROBLEMS_SHOWN], problems[MAX_PROBLEMS_SHOWN:]
        more = f" That leaves out {counted(len(others), 'more problem')}." if others else ""
        raise SluiceError(" ".join(shown) + more)


@app.command()
@with_stack_options
def discard(
    group: AnyGroupId = None,
    match: Match = None,
    source: Source = "*",
    since: Since = None,
    until: Until = None,
    word: Word = False,
    yes: Yes = False,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Delete letters permanently."""
    from sluice_cli.services.dead_letters.discard import plan_discard, run_discard

    if not group and match is None:
        raise SluiceError("Give a GROUP, or --match TEXT.")
    wanted = _filter(match, source, since, until, is_word=word)
    service = _service(options, is_announced=True)
    with showing_progress() as on_progress:
        plan = plan_discard(service, group, wanted, on_progress)
    if plan.total and not yes:
        for each in plan.groups:
            size = text.size_and_source(each, plan.counts[each.id])
            say(f"{size}: {each.summary}", to=err)
        if not confirm("Delete them permanently?"):
            raise SluiceError("Nothing was discarded. Answer y, or give --yes.")
    with showing_progress() as on_progress:
        discarded = run_discard(service, plan, on_progress)
    if as_json:
        print_json({"discarded": discarded}, indent=None)
    else:
        say(f"Discarded {counted(discarded, 'letter')}.")


@app.command()
@with_stack_options
def mute(
    group: GroupId,
    length: Annotated[
        str, Option("--for", metavar="TIME", help="How long, such as 2h or 7d.")
    ] = "1d",
    off: Annotated[bool, Option("--off", help="End the mute now.")] = False,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Leave a group out of digests for a time. Its letters are still collected and retried."""
    from sluice_cli.services.dead_letters.mute import LENGTH, set_mute
    from sluice_cli.services.dead_letters.service import DeadLetterService

    now = time.time()
    until = None if off else now + read_option("--for", LENGTH, length)
    announce(stack := options.find_stack())
    id_, _ = DeadLetterService.of(stack).locate(group)
    set_mute(stack, id_, until, now)
    if as_json:
        print_json({"group": id_, "muted_until": text.iso(until)}, indent=None)
    elif until:
        say(f"Muted {id_} until {moment(until)}, with a rule in inspector/rules.")
    else:
        say(f"Removed any mute that this command had set on {id_}.")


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
        print_json([text.group_as_json(group) for group in found.groups])
    else:
        for group in found.groups:
            text.show_group(group)
    say(f"Looked at {found.seen:,} of about {counted(found.depth, 'message')}.", to=err)
    if found.is_cut_short_by_fifo:
        say("A FIFO queue shows only the first ten messages of each message group.", to=err)


def _service(options: "StackOptions", *, is_announced: bool = False) -> "DeadLetterService":
    from sluice_cli.services.dead_letters.service import DeadLetterService

    stack = options.find_stack()
    if is_announced:
        announce(stack)
    return DeadLetterService.of(stack)


def _filter(
    match: str | None, source: str, since: str | None, until: str | None, *, is_word: bool
) -> "Filter":
    from sluice_cli.services.dead_letters.search import Filter
    from sluice_cli.services.history import read_time

    if match is not None and not match.strip():  # An unset shell variable must not match them all.
        raise SluiceError("Give some text to look for, such as an order number.")
    if is_word and match is None:
        raise SluiceError("--word needs --match TEXT.")
    now = time.time()
    start = -math.inf if since is None else read_time("--since", since, now)
    end = math.inf if until is None else read_time("--until", until, now)
    if start > end:
        raise SluiceError("--since must be earlier than --until.")
    return Filter(match, is_word, source.strip(), start, end)
