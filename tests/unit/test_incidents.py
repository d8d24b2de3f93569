import pytest

from sluice.incidents import REMIND_AFTER
from sluice.notices import Notice
from sluice.ports import CallFailed
from tests.support.rig import Rig


def subjects(rig):
    return [subject for subject, _, _ in rig.topic.published]


def test_reported_once_then_reminded_then_resolved_once():
    rig = Rig()
    incidents = rig.ports().incidents
    for pause in (0, 60, REMIND_AFTER):
        rig.clock.sleep(pause)
        incidents.report("disk", Notice("Full", "Empty it."))
    incidents.resolve("disk")
    incidents.resolve("disk")
    assert subjects(rig) == ["[test] Full", "[test] Full", "[test] Resolved: Full"]


def test_a_notice_that_could_not_be_published_is_sent_again():
    def refuse(name, call):
        if name == "publish":
            raise CallFailed("no")
        return call()

    rig = Rig()
    with pytest.raises(CallFailed):
        rig.ports(refuse).incidents.report("disk", Notice("Full", ""))
    rig.ports().incidents.report("disk", Notice("Full", ""))
    assert subjects(rig) == ["[test] Full"]


def test_any_title_makes_a_subject_that_sns_accepts():
    rig, title = Rig(), "Échec\n" + "q" * 200
    rig.ports().incidents.report("odd", Notice(title, "😀" * 100_000))
    [(subject, text, _)] = rig.topic.published
    assert subject.isascii()
    assert subject.isprintable()
    assert len(subject) == 99
    assert text.startswith(title)
    assert len(text.encode()) < 256 * 1024


def test_two_instances_that_meet_one_problem_report_it_once():
    def slowly(name, call):
        rig.clock.sleep(0.1)
        return call()

    rig = Rig()
    for _ in range(2):
        rig.clock.spawn(0, lambda: rig.ports(slowly).incidents.report("disk", Notice("Full", "")))
    rig.clock.sleep(5)
    assert subjects(rig) == ["[test] Full"]


def test_an_instance_with_old_settings_does_not_open_again_what_has_just_ended():
    rig = Rig()
    for pause in (0, 10, 10, 60):
        rig.clock.sleep(pause)
        rig.ports().incidents.report("disk", Notice("Full", ""))
        rig.ports().incidents.resolve("disk")
    assert subjects(rig) == ["[test] Full", "[test] Resolved: Full"] * 2
