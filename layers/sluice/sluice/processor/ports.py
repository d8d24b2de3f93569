"""Everything that the processor needs from outside. Only `run.py` takes the whole bundle."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from attrs import Factory, field, frozen

from sluice.incidents import Incidents
from sluice.letters import DeadLetters
from sluice.ports import Archive, Claims, Clock, Index, Measure, Objects, Parameters, Queue, Store
from sluice.processor.api.credentials import OAuth2, Token
from sluice.processor.api.exchange import Http
from sluice.processor.payload import Inbox

if TYPE_CHECKING:
    from sluice.processor.wiring import Storage

# Handlers that were forked from the first release import both from here.
__all__ = ["Inbox", "Ports"]


def _wiring() -> "Storage":
    """A forked handler does not pass the ports that were added after the first release."""
    from sluice.processor.wiring import Storage

    return Storage()


@frozen
class Ports:
    clock: Clock
    jitter: Callable[[], float] = field(alias="luck")  # Forked handlers pass it by this name.
    parameters: Parameters
    queue: Queue
    dead_letters: DeadLetters
    store: Store
    claims: Claims
    incidents: Incidents
    objects: Objects
    http: Http
    measure: Measure
    inbox: Inbox
    concurrency: int
    uploads: Index = Factory(lambda: _wiring().upload_table())
    archive: Archive = Factory(lambda: _wiring().archive())
    tokens: dict[OAuth2, Token] = Factory(dict)
    """OAuth2 tokens, which are kept for as long as this instance lives."""
    custom_secrets: set[str] = Factory(set)
    """The secrets that `deliver` has read. It may keep them in a client for later jobs."""
