"""Builds the notifier's adapters."""

import time

from sluice.aws.calls import QUICK_CONFIG
from sluice.notifier import channels
from sluice.notifier.ports import Ports
from sluice.wiring import Wiring


def connect() -> Ports:
    wiring = Wiring(QUICK_CONFIG)
    return Ports(
        clock=time,
        parameters=wiring.parameters,
        store=wiring.store,
        incidents=wiring.incidents(),
        send=channels.send,
    )
