"""Why Sluice's own job queue may stand still with nothing wrong that the admins do not know."""

from attrs import frozen

from sluice.incidents import Incidents
from sluice.ports import Parameters
from sluice.settings import RATE, SWITCH, BadSetting, load, setting


@frozen
class Pause:
    paused: bool = setting(SWITCH, "false", description="")


@frozen
class Pace:
    rate: float = setting(RATE, description="")


@frozen
class Processor:
    queue: str
    parameters: Parameters
    incidents: Incidents

    def holds_back(self, queue: str) -> bool:
        if queue != self.queue:
            return False
        try:
            is_paused = load(Pause, self.parameters).paused
        except BadSetting:
            is_paused = False
        return is_paused or any(map(self.incidents.is_open, ["api", "settings/processor"]))

    def call_interval(self, queue: str) -> float:
        try:
            return 1 / load(Pace, self.parameters).rate if queue == self.queue else 0.0
        except BadSetting:  # The processor reports that itself.
            return 0.0
