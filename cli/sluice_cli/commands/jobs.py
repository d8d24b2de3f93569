"""`send`, `resume`, `skip` and `work`: the commands that add jobs and keep them moving."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from sluice.notices import span
from sluice.ports import SluiceError
from sluice.settings import duration
from sluice_cli.commands.options import (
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
    say,
    showing_progress,
)

if TYPE_CHECKING:
    from sluice_cli.services.stack import StackOptions

app = Typer()


@app.command()
@with_stack_options
def send(
    file: Annotated[str, Argument(help="A file of records, or - for standard input.")] = "-",
    group: Annotated[str | None, Option(help="The message group of every job.")] = None,
    group_by: Annotated[
        str | None, Option(help="A JMESPath expression that gives each job's message group.")
    ] = None,
    from_line: Annotated[int, Option(min=1, help="Leave out the lines before this one.")] = 1,
    *,
    options: "StackOptions",
    as_json: Json = False,
) -> None:
    """Put a job on the processor's queue for each record of a file."""
    from sluice.jobs.keys import EXPRESSION
    from sluice_cli.services.send import Grouping, send_jobs

    if group and group_by:
        raise SluiceError("Give either --group or --group-by.")
    grouping = Grouping(group, read_option("--group-by", EXPRESSION, group_by or ""))
    announce(stack := options.find_stack())
    is_stdin = file == "-"
    if is_stdin and is_interactive():
        say("Type one JSON job on each line, and then Ctrl-D.", to=err)
    with (
        nullcontext(sys.stdin.buffer) if is_stdin else Path(file).open("rb") as source,
        showing_progress() as on_progress,
    ):
        name = "Standard input" if is_stdin else file
        sent = send_jobs(stack, source, name, grouping, from_line, on_progress)
    if as_json:
        print_json({"sent": sent}, indent=None)
    else:
        say(f"Sent {counted(sent, 'job')}.")
        say(f"To follow them: {options.command('status')}", "dim", to=err)
        say("For a report on each row, upload the file to the inbox instead.", "dim", to=err)


@app.command()
@with_stack_options
def resume(*, options: "StackOptions", as_json: Json = False) -> None:
    """End a pause that the API asked for, such as a long Retry-After."""
    from sluice_cli.services import deliveries

    announce(stack := options.find_stack())
    result = deliveries.resume(stack)
    if as_json:
        facts = {
            "resumed": result.seconds_left > 0,
            "seconds_left": result.seconds_left,
            "paused_by_hand": result.is_paused_by_setting,
        }
        print_json(facts, indent=None)
        return
    if result.seconds_left:
        say(f"Ended a pause that had {span(result.seconds_left)} left.")
    else:
        say("The API had not paused deliveries.")
    say("Waiting jobs return within a few minutes, or within 30 minutes after a long pause.")
    if result.is_paused_by_setting:
        say("A setting still pauses the processor. To end that pause too, run:", "yellow")
        say("  sluice config unset processor/paused", "bold")


@app.command()
@with_stack_options
def skip(yes: Yes = False, *, options: "StackOptions", as_json: Json = False) -> None:
    """Dead-letter the job that is holding up a FIFO message group."""
    from sluice_cli.services import deliveries

    announce(stack := options.find_stack())
    if job := deliveries.plan_skip(stack):
        say(f"The job {job.message_id} is holding up its message group.", to=err)
        say(f"Its latest failure: {job.failure}", to=err)
    if job and not job.will_be_skipped:
        if not (yes or confirm("Dead-letter it, so that the jobs behind it go on without it?")):
            raise SluiceError("Nothing was skipped. Answer y, or give --yes.")
        deliveries.run_skip(stack, job)
    if as_json:
        facts = {
            "skipped": job is not None,
            "message_id": job.message_id if job else None,
            "failure": job.failure if job else None,
        }
        print_json(facts, indent=None)
    elif job:
        say("The job will be dead-lettered when it next comes back, within 30 minutes.")
    else:
        say("No job is holding up a message group.")


@app.command()
@with_account_options
def work(
    queue: Annotated[str, Argument(help="The queue's name, URL or ARN.")],
    function: Annotated[
        str, Argument(help="The function to call with each Job, such as jobs:render.")
    ],
    dead_letter_queue: Annotated[
        str | None,
        Option(help="Where failed jobs go. By default, the one in the queue's redrive policy."),
    ] = None,
    max_attempts: Annotated[
        int, Option(min=1, max=100, help="How often a job is tried before it is dead-lettered.")
    ] = 8,
    retry_delay: Annotated[
        str, Option(help="The wait before the first retry. It doubles with each attempt.")
    ] = "10s",
    idempotency_table: Annotated[
        str | None,
        Option(help="A DynamoDB table that records jobs, so that duplicates are dropped."),
    ] = None,
    idempotency_key: Annotated[
        str, Option(help="A JMESPath expression that identifies a job. By default, its message id.")
    ] = "",
    *,
    options: "StackOptions",
) -> None:
    """Run your function on each message of a queue. SIGTERM or Ctrl-C stops it."""
    import logging

    import sluice
    from sluice_cli.services.worker import load_function

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.INFO)
    logging.getLogger("botocore").setLevel(logging.WARNING)
    sluice.work(
        queue,
        load_function(function),
        dead_letter_queue=dead_letter_queue,
        max_attempts=max_attempts,
        retry_delay=read_option("--retry-delay", duration("0s", "1h"), retry_delay),
        idempotency_table=idempotency_table,
        idempotency_key=idempotency_key,
        session=options.for_queue(queue).find_session(),
    )
