import pytest
from typer.testing import CliRunner

from sluice_cli.commands import dlq as commands
from tests.support.processor_rig import undisturbed
from tests.support.stacks import dead_letter_service


@pytest.fixture
def dlq(monkeypatch):
    """Runs `sluice dlq` on an InspectorRig, and returns what it printed."""

    def dlq(rig, *arguments, around=undisturbed, input=None):
        service = dead_letter_service(rig.ports(around))
        monkeypatch.setattr(commands, "_service", lambda *_, **__: service)
        return CliRunner().invoke(commands.app, arguments, input, catch_exceptions=False).stdout

    return dlq
