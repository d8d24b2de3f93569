from attrs import frozen

from sluice.incidents import Incidents
from sluice.inspector.scope import Scope
from sluice.ports import Archive, Clock, Index, Parameters, Targets


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    index: Index
    archive: Archive
    targets: Targets
    incidents: Incidents
    scope: Scope
