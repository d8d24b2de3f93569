"""`ui`: starts the web console."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from sluice.ports import SluiceError
from sluice_cli.commands.options import with_stack_options
from sluice_cli.terminal import announce, err, exit_on_signals, say

if TYPE_CHECKING:
    from sluice_cli.services.stack import StackOptions

app = Typer()


@app.command()
@with_stack_options
def ui(
    port: Annotated[
        int, Option(min=0, max=65535, help="The port on 127.0.0.1. By default, any free one.")
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    read_only: Annotated[bool, Option("--read-only", help="Refuse every change.")] = False,
    *,
    options: "StackOptions",
) -> None:
    """Open a web console for the stack. It runs on this machine, with your credentials."""
    if not (find_spec("flask") and find_spec("waitress")):
        raise SluiceError("The console needs the extra `ui`. Install sluice-aws[ui].")
    import threading
    import webbrowser

    from sluice_cli.services.connection import Connection
    from sluice_cli.web.server import Server

    connection = Connection(options)
    announce(connection.stack())
    exit_on_signals()
    server = Server(connection, port, is_read_only=read_only)
    say(server.link, "bold")
    power = "read the stack's data" if read_only else "act on the stack as you"
    say(f"Whoever has this link on this machine can {power}. Ctrl-C stops it.", "dim", to=err)
    if not no_browser:  # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[server.link], daemon=True).start()
    for sentence in server.run():
        say(sentence, "yellow", to=err)
