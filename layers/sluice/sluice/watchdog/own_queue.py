"""What the watchdog knows about Sluice's own job queue, which may stand still for good reasons."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from attrs import frozen

from sluice.incidents import API_INCIDENT, Incidents
from sluice.ports import Index, Parameters
from sluice.settings import SWITCH, BadSetting, incident_key, load, setting

if TYPE_CHECKING:
    from sluice.processor.uploads.state import UploadReport

LAPSED = "The job queue is empty, so Sluice does not know whether the API is back."


def open_uploads(table: Index) -> Iterator["UploadReport"]:
    from sluice.processor.uploads.state import Reports  # Most runs do not need it.

    return Reports(table).active()


# The watchdog may read only this one of the processor's settings, because others hold secrets.
@frozen
class PausedSetting:
    paused: bool = setting(SWITCH, "false", description="The processor's `paused`")


@frozen
class Processor:
    """`parameters` and `incidents` are the processor's own."""

    queue: str
    parameters: Parameters
    incidents: Incidents

    def holds_back(self, queue: str, is_empty: bool) -> bool:
        """Whether the processor is paused, or has notified the admins that it has stopped."""
        if queue != self.queue:
            return False
        if self._has_api_incident(is_empty) or self.incidents.is_open(
            incident_key(self.parameters)
        ):
            return True
        try:
            return load(PausedSetting, self.parameters).paused
        except BadSetting:
            return False

    def call_interval(self, queue: str) -> float:
        """The processor's shared item has it, whichever settings or headers it comes from."""
        if queue != self.queue:
            return 0.0
        from sluice.processor import status  # An empty queue does not need it.

        return status.call_interval(self.incidents.store, self.incidents.clock.time())

    def _has_api_incident(self, is_empty: bool) -> bool:
        """With an empty queue the processor never runs, so the watchdog ends its incident."""
        is_open = self.incidents.is_open(API_INCIDENT)
        if not (is_open and is_empty):
            return is_open
        from sluice.processor import control  # It is rarely needed, and would slow every start.

        has_lapsed = control.lapse(self.incidents.store, self.incidents.clock.time())
        return not (has_lapsed and self.incidents.resolve(API_INCIDENT, LAPSED))
