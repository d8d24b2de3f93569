import pytest

from tests.support.inspector_rig import InspectorRig
from tests.support.stacks import dead_letter_service


@pytest.fixture
def rig():
    """An inspector that holds the letters "a" and "b", in one group."""
    rig = InspectorRig()
    for body in "ab":
        rig.clock.sleep(1)
        rig.redrive(body)
    rig.round()
    return rig


@pytest.fixture
def service(rig):
    return dead_letter_service(rig.ports())
