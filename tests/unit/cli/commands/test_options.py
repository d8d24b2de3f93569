import pytest
from typer import Typer
from typer.testing import CliRunner

from sluice_cli.commands.options import with_account_options, with_stack_options
from sluice_cli.services.stack import StackOptions


def run(decorate, *arguments):
    app, calls = Typer(), []

    @app.command()
    @decorate
    def command(name: str, *, options: StackOptions):
        calls.append({name: options})

    return CliRunner().invoke(app, arguments).exit_code, calls


@pytest.mark.parametrize("position", [0, 4, 8])
def test_the_stack_options_may_stand_before_or_after_an_argument(position):
    words = ["--stack", "s", "--config-env", "live", "--profile", "p", "--region", "r"]
    words.insert(position, "a")
    _, calls = run(with_stack_options, *words)
    assert calls == [{"a": StackOptions("s", "live", "p", "r")}]


def test_a_command_that_needs_no_stack_does_not_take_one():
    _, calls = run(with_account_options, "a")
    assert calls == [{"a": StackOptions()}]
    exit_code, _ = run(with_account_options, "a", "--stack", "s")
    assert exit_code == 2
