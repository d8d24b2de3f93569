from attrs import frozen

from sluice.incidents import Incidents
from sluice.notifier.posts import Send
from sluice.ports import Clock, Parameters, Store


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    store: Store
    incidents: Incidents
    send: Send
