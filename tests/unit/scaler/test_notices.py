from sluice.ports import Depth, GroupSize
from sluice.scaler.notices import by_incident
from sluice.scaler.settings import Settings
from sluice.scaler.state import UNDERUSED_INCIDENT, GroupState

SETTINGS = Settings(((0, 1), (100, 8)), hold_alert_after=3600)


def warnings(now, **state):
    size = GroupSize(8, 0, 10)
    return by_incident("workers", GroupState(8, 8, **state), Depth(1, 0), size, SETTINGS, now)


def test_an_underused_group_is_reported_after_the_set_time():
    assert not any(warnings(3600, underused_since=1).values())
    assert "8 workers" in warnings(3601, underused_since=1)[UNDERUSED_INCIDENT].text


def test_that_incident_is_left_as_it_is_while_the_queue_is_briefly_empty():
    assert UNDERUSED_INCIDENT not in warnings(9000, underused_since=1, empty_since=8990)
