from attrs import frozen

from sluice.incidents import Incidents
from sluice.inspector.scope import Scope
from sluice.ports import Account, Archive, Clock, Index, Logs, Parallel, Parameters, Targets


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    index: Index
    archive: Archive
    targets: Targets
    incidents: Incidents
    scope: Scope
    account: Account | None = None
    """It is needed only if the scope has patterns."""
    logs: Logs | None = None
    """It is needed only if the scope has log groups."""
    parallel: Parallel = map
