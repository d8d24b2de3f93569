import uuid

import pytest

from sluice.ports import CallFailed
from tests.support.inspector_rig import DAY, InspectorRig, refusing, word


def test_many_failures_that_differ_by_an_id_are_one_group_and_one_notice():
    rig = InspectorRig()
    rig.fail(*(f"No order {uuid.uuid5(uuid.NAMESPACE_URL, str(n))}" for n in range(500)))
    rig.round()
    [group], [notice] = rig.groups, rig.notices
    assert group.count == 500
    assert f"sluice dlq retry {group.id} --stack test --region us-east-1" in notice


def test_a_known_group_is_reported_again_only_when_tenfold_or_to_remind():
    rig, mentions = InspectorRig(), []
    for errors, after in [
        ("AA", 60),
        ("B", 60),
        ("A" * 17, 60),
        ("A", 60),
        ("", DAY - 100),
        ("", 100),
    ]:
        rig.topic.published.clear()
        rig.fail(*errors)
        rig.round(after=after)
        mentions.append([each for each in "AB" if f"Error: {each}\n" in "".join(rig.notices)])
    assert mentions == [["A"], ["B"], [], ["A"], ["B"], ["A"]]


def test_a_group_is_not_marked_as_notified_until_the_publish_succeeds():
    rig = InspectorRig()
    rig.fail("A")
    with pytest.raises(CallFailed):
        rig.round(refusing("publish"))
    rig.round()
    rig.round()
    assert len(rig.notices) == 1


def test_ninety_groups_make_one_bounded_notice():
    rig = InspectorRig()
    rig.fail(
        *(f"Échec\n{word(number)} " + "long " * 500 for number in range(90)), function="f" * 64
    )
    rig.round()
    rig.round()
    [(subject, text, _)] = rig.topic.published
    assert len(rig.groups) == 90
    assert subject.isascii()
    assert len(text) < 10_000
    assert text.endswith("and 80 more")
