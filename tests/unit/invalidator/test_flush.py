from tests.support.rig import Rig


def test_a_flush_does_not_wait_for_quiet():
    rig = Rig(quiet="10m")
    began = rig.clock.now
    rig.upload("a")
    assert [each.paths for each in rig.flush().invalidations] == [["/a"]]
    assert rig.clock.now - began < 10


def test_a_flush_ends_the_wait_of_another_run_and_reports_its_request():
    rig = Rig(quiet="10m")
    began = rig.clock.now
    rig.upload("a")
    rig.clock.spawn(began, rig.wake)
    rig.clock.sleep(1)
    assert [each.paths for each in rig.flush().invalidations] == rig.sent == [["/a"]]
    assert rig.clock.now - began < 30


def test_a_flush_that_comes_too_late_names_the_invalidation_to_wait_for():
    rig = Rig()
    rig.upload("a")
    rig.wake()
    report = rig.flush()
    assert report.invalidations == []
    assert [each.paths for each in report.earlier] == [["/a"]]
