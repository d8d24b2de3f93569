"""What an operator can change about the processor's deliveries, apart from its settings."""

import time

from attrs import frozen

from sluice.aws.dynamodb import DynamoStore
from sluice.processor import control
from sluice_cli.services import settings
from sluice_cli.services.stack import Stack


@frozen
class Resumed:
    seconds_left: float
    """How much longer the pause would have lasted. It is 0 if there was no pause."""
    is_paused_by_setting: bool


def resume(stack: Stack) -> Resumed:
    """Ends the waits that the API asked for. It does not change the setting `paused`."""
    store, is_paused = _store(stack), settings.is_processor_paused(stack)
    return Resumed(control.resume(store, time.time()), is_paused)


def _store(stack: Stack) -> DynamoStore:
    return stack.store(stack.variables_of("Processor")["TABLE_NAME"])
