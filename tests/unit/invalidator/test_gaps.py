"""When changes may have been missed, the whole site is invalidated."""

import pytest

from sluice.ports import CallFailed
from sluice.settings import BadSetting
from tests.support.rig import Rig, failing


def test_changes_that_expire_behind_a_bad_setting_are_covered_by_a_wildcard():
    rig = Rig(quiet="soon")
    rig.upload("a")
    for _ in range(16):
        with pytest.raises(BadSetting):
            rig.wake()
        rig.clock.sleep(86400)
    rig.parameters.texts.clear()
    rig.wake()
    assert rig.sent == [["/*"]]


def test_a_flush_covers_what_an_earlier_run_could_not_release():
    rig = Rig()
    rig.upload("a")
    with pytest.raises(CallFailed):
        rig.wake(failing("invalidate", "release"))
    rig.flush()
    assert rig.stale_urls() == []


def test_a_flush_covers_everything_while_eventbridge_is_off():
    rig = Rig()
    rig.bucket.has_events = False
    rig.flush()
    assert rig.sent == [["/*"]]
