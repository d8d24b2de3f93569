import pytest
from typer.testing import CliRunner

from sluice.inspector.letter_index import LetterIndex
from sluice_cli.commands import dlq as commands
from sluice_cli.services.dead_letters.service import DeadLetterService
from tests.support.processor_rig import undisturbed
from tests.support.samples import queue_arn


@pytest.fixture
def dlq(monkeypatch):
    def dlq(rig, *arguments, around=undisturbed, input=None):
        ports = rig.ports(around)
        office = DeadLetterService(
            ports, LetterIndex(ports.index, rig.clock), lambda: None, queue_arn
        )
        monkeypatch.setattr(commands, "_office", lambda *_: office)
        return CliRunner().invoke(commands.app, arguments, input, catch_exceptions=False).stdout

    return dlq
