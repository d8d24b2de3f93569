from collections.abc import Callable

from attrs import frozen

from sluice.incidents import Incidents
from sluice.notifier.posts import Post
from sluice.ports import Clock, Parameters, Store

Send = Callable[[str, Post], str | None]
"""Sends a post to a channel's URL. If that fails, it returns the reason."""


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    store: Store
    incidents: Incidents
    send: Send
