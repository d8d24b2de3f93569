"""The commands and their options. Each imports its work late, so that `--help` is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sluice.ports import SluiceError
from sluice.settings import RATE
from sluice_cli.commands.options import ConfigEnv, Json, Profile, Region, StackName, read_option

if TYPE_CHECKING:
    from sluice_cli.services.dead_letters.service import DeadLetterService

app = typer.Typer(help="Look at dead letters, and retry or discard them.", no_args_is_help=True)

GroupId = Annotated[str, Argument(help="A group's id, or the start of one.")]


@app.command("list")
def list_(
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """List the groups of collected letters."""
    from sluice_cli.services.dead_letters import views

    views.list_groups(_office(stack, config_env, profile, region), as_json=as_json)


@app.command()
def show(
    group: GroupId,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Show one group and its first letters, with secrets masked."""
    from sluice_cli.services.dead_letters import views

    views.show_group(_office(stack, config_env, profile, region), group, as_json=as_json)


@app.command()
def export(
    group: GroupId,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Print a group's letters as JSON Lines, whole and not masked."""
    from sluice_cli.services.dead_letters import exports

    exports.export(_office(stack, config_env, profile, region), group)


@app.command()
def retry(
    group: Annotated[str | None, Argument(help="A group's id, or the start of one.")] = None,
    everything: Annotated[bool, Option("--all", help="Every group.")] = False,
    edited: Annotated[Path | None, Option("--from", help="An export, edited.")] = None,
    to: Annotated[str | None, Option(help="A queue or function, in place of their source.")] = None,
    rate: Annotated[str, Option(help="Such as 10/s or 30/min.")] = "10/s",
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be sent.")] = False,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Send letters back to where they came from."""
    from sluice_cli.services.dead_letters import changes

    if not (group or everything or edited) or (group and everything):
        raise SluiceError("Give a GROUP, or --all, or --from FILE.")
    pace = read_option("--rate", RATE, f"{rate}/s" if rate.replace(".", "").isdigit() else rate)
    office = _office(stack, config_env, profile, region)
    changes.retry(office, group, edited, to, pace, dry_run=dry_run, as_json=as_json)


@app.command()
def discard(
    group: GroupId,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Delete a group's letters for good."""
    from sluice_cli.services.dead_letters import changes

    changes.discard(
        _office(stack, config_env, profile, region), group, ask=not yes, as_json=as_json
    )


@app.command()
def peek(
    queue: Annotated[str, Argument(help="Any queue's name, URL or ARN.")],
    limit: Annotated[int, Option(min=1, max=50_000, help="About how many to look at.")] = 1000,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Group what is in a queue. It needs no stack, and deletes nothing."""
    from sluice.aws import queues
    from sluice_cli.services.dead_letters import views
    from sluice_cli.services.stack import find_session

    session = find_session(config_env, profile, region or queues.region_of(queue))
    views.peek(session, queue, limit, as_json=as_json)


def _office(
    stack: str | None, config_env: str, profile: str | None, region: str | None
) -> "DeadLetterService":
    from sluice_cli.services.dead_letters.service import DeadLetterService
    from sluice_cli.services.stack import find_stack

    return DeadLetterService.of(find_stack(stack, config_env, profile, region))
