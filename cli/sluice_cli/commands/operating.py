"""The commands that look after a stack. Each imports its work late, so that `--help` is quick."""

from typing import Annotated

import typer
from typer import Argument, Option

from sluice.ports import SluiceError
from sluice.settings import duration
from sluice_cli.commands.options import ConfigEnv, Json, Profile, Region, StackName, read_option

app = typer.Typer()
config_app = typer.Typer(help="Read and change settings.", no_args_is_help=True)
app.add_typer(config_app, name="config")

Name = Annotated[str, Argument(help="Such as processor/rate.")]


@app.command()
def status(
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Show what each part is doing."""
    from sluice_cli.services.stack import find_stack
    from sluice_cli.services.status import run

    run(find_stack(stack, config_env, profile, region), as_json=as_json)


@app.command()
def resume(
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """End a pause that the API asked for."""
    from sluice_cli.services.deliveries import run
    from sluice_cli.services.stack import find_stack

    run(find_stack(stack, config_env, profile, region), as_json=as_json)


@app.command()
def doctor(
    notify: Annotated[bool, Option("--notify", help="Send a test to every channel.")] = False,
    queue: Annotated[list[str] | None, Option(help="Another queue of yours to check.")] = None,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Find what is wrong, and say how to fix it. It helps before the first deploy too."""
    from sluice_cli.services.doctor.run import before_a_deploy, of_queues, of_stack, run
    from sluice_cli.services.stack import NoStack, find_session, find_stack, planned_parameters

    session = find_session(config_env, profile, region)
    try:
        checks = of_stack(find_stack(stack, config_env, profile, region), notify=notify)
    except NoStack as absence:
        if notify:
            raise
        planned = planned_parameters(config_env)
        checks = before_a_deploy(session, planned, absence, was_named=bool(stack))
    run(checks | of_queues(session, queue or []), as_json=as_json)


@app.command()
def smoke(
    timeout: Annotated[str, Option(help="How long to wait.")] = "15m",
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Follow a marker from upload to invalidation. It is deleted afterwards."""
    from sluice_cli.services.smoke import run
    from sluice_cli.services.stack import find_stack

    seconds = read_option("--timeout", duration("1s", "2h"), timeout)
    run(find_stack(stack, config_env, profile, region), seconds, as_json=as_json)


@app.command()
def env(
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Print the file for `sam local invoke --env-vars`."""
    import os

    from sluice_cli.commands.terminal import err, say
    from sluice_cli.local.sandbox import local_endpoint
    from sluice_cli.services.stack import find_stack

    found = find_stack(stack, config_env, profile, region)
    found.announce()
    if not (endpoint := local_endpoint(os.environ)):
        say("A function that is given this file acts on the stack's real queues.", "yellow", to=err)
    print(found.env_vars_file(endpoint))


@config_app.command("list")
def list_(
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """List every setting, with its value, source and meaning."""
    from sluice_cli.services import settings as config
    from sluice_cli.services.stack import find_stack

    config.list_all(find_stack(stack, config_env, profile, region), as_json=as_json)


@config_app.command()
def get(
    name: Name,
    reveal: Annotated[bool, Option("--reveal", help="Show a secret.")] = False,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
    as_json: Json = False,
) -> None:
    """Print a setting's effective value."""
    from sluice_cli.services import settings as config
    from sluice_cli.services.stack import find_stack

    config.get(find_stack(stack, config_env, profile, region), name, reveal=reveal, as_json=as_json)


@config_app.command("set", context_settings={"allow_extra_args": True})
def set_(
    context: typer.Context,
    name: Name,
    value: Annotated[str | None, Argument(help="Or give it at a prompt, or on stdin.")] = None,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Check a value, and store it. A secret is stored encrypted."""
    from sluice_cli.services import settings as config
    from sluice_cli.services.stack import find_stack

    if context.args:  # Typer's own message would repeat them, and they may be a secret.
        raise SluiceError("Put a value that has spaces in quotes. Nothing was written.")
    config.put(find_stack(stack, config_env, profile, region), name, value)


@config_app.command()
def unset(
    name: Name,
    stack: StackName = None,
    config_env: ConfigEnv = "default",
    profile: Profile = None,
    region: Region = None,
) -> None:
    """Go back to a setting's default."""
    from sluice_cli.services import settings as config
    from sluice_cli.services.stack import find_stack

    config.unset(find_stack(stack, config_env, profile, region), name)
