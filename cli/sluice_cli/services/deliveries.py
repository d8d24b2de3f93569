"""`sluice resume`: ends the waits that the API asked for. The setting `paused` is left alone."""

import json
import time

from sluice.aws.calls import CONFIG
from sluice.aws.dynamodb import DynamoStore
from sluice.notices import span
from sluice.processor import control
from sluice.settings import SWITCH, read_value
from sluice_cli.commands.terminal import say
from sluice_cli.services import settings as config
from sluice_cli.services.stack import Stack


def run(stack: Stack, *, as_json: bool) -> None:
    table = stack.variables_of("Processor")["TABLE_NAME"]
    stack.announce()
    is_paused_by_hand = _is_paused_by_hand(stack)
    store = DynamoStore(stack.session.client("dynamodb", config=CONFIG), table)
    left = control.resume(store, time.time())
    if as_json:
        facts = {"resumed": left > 0, "seconds_left": left, "paused_by_hand": is_paused_by_hand}
        print(json.dumps(facts))
        return
    say(
        f"Ended a pause that had {span(left)} left."
        if left
        else "The API had not paused deliveries."
    )
    say("Jobs that were waiting for the API return within a few minutes, or 30 after a long pause.")
    if is_paused_by_hand:
        say("The processor is still paused by hand: sluice config unset processor/paused", "yellow")


def _is_paused_by_hand(stack: Stack) -> bool:
    text = config.parameters_of(stack, "processor").read(["paused"]).get("paused", "false")
    try:
        return read_value(SWITCH, text)
    except ValueError:  # A bad value stops the processor too.
        return True
