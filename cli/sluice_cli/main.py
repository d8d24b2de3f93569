"""The commands and their options. Each imports its work late, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sluice.invalidator.settings import FILE_NAME, GLOBS, MOST_PATHS, MOST_WILDCARDS, Settings
from sluice.ports import SluiceError
from sluice.settings import duration
from sluice_cli.commands import dlq, operating
from sluice_cli.commands.options import ConfigEnv, Json, Profile, Region, StackName, read_option
from sluice_cli.commands.terminal import err, say
from sluice_cli.services import project as projects

app = typer.Typer(
    help="Sluice tames bursts on SQS.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help shows a flag as if it took a value.
)
app.add_typer(operating.app)
app.add_typer(dlq.app, name="dlq")

DEFAULTS = Settings()

Project = Annotated[Path | None, Option(help="A SAM project. By default, the one here or our own.")]


@app.command()
def demo(
    site: Annotated[Path | None, Option(help="A built site to use in place of the sample.")] = None,
    keep: Annotated[bool, Option("--keep", help="Leave the local stack running.")] = False,
    project: Project = None,
) -> None:
    """Deploy to a local emulator, and watch each part at work."""
    from sluice_cli.demo.run import run

    run(projects.find(project), site, keep=keep)


@app.command()
def init(folder: Annotated[Path, Argument(help="Where to write it.")]) -> None:
    """Write a complete SAM project, ready for `sam build && sam deploy`."""
    projects.init(folder.expanduser())


@app.command()
def invoke(
    function: Annotated[str, Argument(help="Such as Invalidator.")],
    event: Annotated[Path | None, Option("--event", "-e", help="JSON. By default, {}.")] = None,
    stack: Annotated[str | None, Option(help="A local stack. By default, the demo's.")] = None,
    project: Project = None,
) -> None:
    """Run a function with one event, on a local stack. Needs no Docker."""
    from sluice_cli.local.invoke import run

    run(projects.find(project), function, event, stack)


@app.command()
def plan(
    old_dir: Annotated[Path | None, Argument(help="The site as it is deployed.")] = None,
    new_dir: Annotated[Path | None, Argument(help="The new build.")] = None,
    changed: Annotated[Path | None, Option(help="Changed keys, one per line.")] = None,
    all_keys: Annotated[Path | None, Option("--all", help="All keys, one per line.")] = None,
    max_paths: Annotated[int, Option(min=1, max=MOST_PATHS)] = DEFAULTS.max_paths,
    max_wildcards: Annotated[int, Option(min=1, max=MOST_WILDCARDS)] = DEFAULTS.max_wildcards,
    index_document: Annotated[
        str, Option(metavar="NAME", help="The file that serves a folder.")
    ] = DEFAULTS.index_document,
    clean_urls: Annotated[bool, Option("--clean-urls", help="about.html serves /about.")] = False,
    single_page_app: Annotated[
        bool, Option("--single-page-app", help="The root's index answers every route.")
    ] = False,
    ignore: Annotated[list[str] | None, Option(metavar="GLOB", help="Keys to leave out.")] = None,
    as_json: Json = False,
) -> None:
    """Show the best invalidation for a deploy. Needs no AWS account."""
    from sluice_cli.services import plan as preview
    from sluice_cli.services import site_keys as keys

    settings = Settings(
        max_paths=max_paths,
        max_wildcards=max_wildcards,
        index_document=read_option("--index-document", FILE_NAME, index_document),
        clean_urls=clean_urls,
        single_page_app=single_page_app,
        ignore=read_option("--ignore", GLOBS, ",".join(ignore or [])),
    )
    if old_dir and new_dir and not (changed or all_keys):
        deploy = keys.compare_folders(old_dir, new_dir)
    elif changed and all_keys and not old_dir:
        deploy = keys.Deploy(keys.read_list(changed), keys.read_list(all_keys))
    else:
        raise SluiceError("Give either OLD_DIR and NEW_DIR, or both --changed FILE and --all FILE.")
    preview.show(preview.preview(deploy, settings), as_json=as_json)


@app.command()
def flush(
    wait: Annotated[bool, Option("--wait", help="Return once CloudFront has finished.")] = False,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Have the deployed invalidator send what is pending, now."""
    from sluice_cli.services.flush import run
    from sluice_cli.services.stack import find_stack

    run(find_stack(stack, config_env, profile, region), wait=wait, as_json=as_json)


@app.command()
def send(
    file: Annotated[str, Argument(help="JSON Lines, or - for standard input.")] = "-",
    group: Annotated[str | None, Option(help="The message group of every job.")] = None,
    group_by: Annotated[str | None, Option(help="JMESPath to each job's group.")] = None,
    from_line: Annotated[int, Option(min=1, help="Carry on from this line.")] = 1,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Put a job on the processor's queue for each line."""
    from sluice.jobs.keys import EXPRESSION
    from sluice_cli.services.send import Grouping, run
    from sluice_cli.services.stack import find_stack

    if group and group_by:
        raise SluiceError("Give either --group or --group-by.")
    grouping = Grouping(group, read_option("--group-by", EXPRESSION, group_by or ""))
    run(find_stack(stack, config_env, profile, region), file, grouping, from_line, as_json=as_json)


@app.command()
def work(
    queue: Annotated[str, Argument(help="A queue's name, URL or ARN.")],
    function: Annotated[str, Argument(help="Such as jobs:render. It is given each Job.")],
    dead_letter_queue: Annotated[str | None, Option(help="By default, the queue's own.")] = None,
    max_attempts: Annotated[int, Option(min=1, max=100)] = 8,
    retry_delay: Annotated[str, Option(help="It doubles with each attempt.")] = "10s",
    idempotency_table: Annotated[str | None, Option(help="A table, to drop repeats.")] = None,
    idempotency_key: Annotated[str, Option(help="JMESPath. By default, the message's id.")] = "",
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Run your function on each message, outside Lambda. SIGTERM or Ctrl-C stops it."""
    import sluice
    from sluice.aws.queues import region_of
    from sluice_cli.services import worker as working
    from sluice_cli.services.stack import find_session

    working.log_to_the_terminal()
    sluice.work(
        queue,
        working.load_function(function),
        dead_letter_queue=dead_letter_queue,
        max_attempts=max_attempts,
        retry_delay=read_option("--retry-delay", duration("0s", "1h"), retry_delay),
        idempotency_table=idempotency_table,
        idempotency_key=idempotency_key,
        session=find_session(config_env, profile, region or region_of(queue)),
    )


def main() -> None:
    try:
        app()
    except (SluiceError, OSError) as error:
        say(f"Error: {' '.join(str(error).split())}", "red", to=err)
        sys.exit(1)
