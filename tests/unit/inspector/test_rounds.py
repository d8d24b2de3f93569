"""Collecting, sampling and telling."""

import json
import uuid
from contextlib import suppress

import pytest
from attrs import evolve

from sluice.inspector import overflow
from sluice.ports import Attribute, CallFailed
from sluice.settings import BadSetting
from tests.support.inspector_rig import InspectorRig
from tests.support.rig import Killed, killing_at
from tests.support.samples import queue_arn

DAY = 86400


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def refusing(refused):
    def around(name, call):
        if name == refused:
            raise CallFailed("no")
        return call()

    return around


def test_a_letter_is_archived_whole():
    rig = InspectorRig(fifo=True)
    rig.redrive("é", {"b": Attribute("Binary.x", b"\xff")}, group="a")
    rig.round()
    [stored] = map(json.loads, rig.archive.objects.values())
    assert (stored["format"], stored["body"], rig.dlq.messages) == (1, "é", {})
    assert stored["attributes"] == {"b": {"type": "Binary.x", "base64": "/w=="}}
    assert stored["system"]["DeadLetterQueueSourceArn"] == rig.source_arn


def test_many_failures_that_differ_by_an_id_are_one_group_and_one_notice():
    rig = InspectorRig()
    rig.fail(*(f"No order {uuid.uuid5(uuid.NAMESPACE_URL, str(n))}" for n in range(500)))
    rig.round()
    [group], [notice] = rig.groups, rig.notices
    assert group.count == 500
    assert f"sluice dlq retry {group.id} --stack test --region us-east-1" in notice


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_at_any_call_loses_no_letter_counts_none_twice_and_hides_no_news(after):
    for number in range(1, 40):
        rig, killed = InspectorRig(), True
        rig.fail(*["First", "Second"] * 8)
        with suppress(Killed):
            rig.round(killing_at(number, after=after))
            killed = False
        rig.round(after=600)
        assert (rig.counts, len(rig.archive.objects), rig.dlq.messages) == ([8, 8], 16, {})
        assert 1 <= len(rig.notices) <= 2
    assert not killed


def test_a_known_group_is_told_again_only_when_tenfold_or_to_remind():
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


def test_a_group_is_not_told_until_the_publish_succeeds():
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
    assert (len(rig.groups), subject.isascii(), len(text) < 10_000) == (90, True, True)
    assert text.endswith("and 80 more")


def test_causes_beyond_the_limit_share_one_group(monkeypatch):
    monkeypatch.setattr(overflow, "MAX_GROUPS", 5)
    rig = InspectorRig()
    rig.fail(*map(word, range(20)))
    rig.round()
    assert rig.counts == [15, 1, 1, 1, 1, 1]


def test_a_flood_carries_on_in_the_next_round_and_starves_no_other_queue():
    def slowly(name, call):
        rig.clock.sleep(20 * (name == "put_many"))
        return call()

    rig = InspectorRig()
    rig.scope = evolve(rig.scope, collected=(rig.dlq_arn, rig.source_arn))
    rig.fail(*"A" * 120)
    rig.source.put("other")
    rig.round(slowly)
    assert rig.counts == [70, 1]
    rig.round(slowly)
    assert (rig.counts, len(rig.notices)) == ([120, 1], 1)


def test_a_queue_that_cannot_be_read_is_reported_once_and_stops_no_other():
    rig, missing = InspectorRig(), queue_arn("missing")
    rig.scope = evolve(rig.scope, collected=(missing, rig.dlq_arn))
    rig.fail("A")
    rig.round()
    rig.round()
    rig.queues[missing] = rig.source
    rig.round()
    titles = [text.splitlines()[0] for text in rig.notices]
    assert titles == [
        "1 dead letter from resize",
        "Cannot inspect missing",
        "Resolved: Cannot inspect missing",
    ]


def test_a_bad_rule_stops_the_round_and_is_told():
    rig = InspectorRig(rules="retry when=deadlock")
    rig.fail("A")
    with pytest.raises(BadSetting):
        rig.round()
    assert (len(rig.dlq.messages), "inspector/rules" in rig.notices[0]) == (1, True)


def test_a_sampled_queue_keeps_its_letters_and_is_looked_at_only_when_it_grows():
    rig = InspectorRig(sampled=True)
    rig.fail("Task timed out", "Task timed out")
    for _ in range(3):
        rig.round()
    assert [each.receives for each in rig.dlq.history] == [1, 1]
    rig.fail("Other")
    rig.round()
    first, second = rig.notices
    assert "2 in a sample of 2" in first
    assert ("Other" in second, "timed out" in second) == (True, False)
    assert (rig.dlq.depth().visible, rig.archive.objects, rig.invoked) == (3, {}, [])


def test_a_sample_is_told_again_if_the_publish_fails():
    rig = InspectorRig(sampled=True)
    rig.fail("A")
    with pytest.raises(CallFailed):
        rig.round(refusing("publish"))
    rig.round()
    assert len(rig.notices) == 1


def test_the_admins_are_warned_before_sampled_letters_expire():
    rig = InspectorRig(sampled=True, remind_after="30d")
    rig.fail("A")
    rig.round()
    rig.round(after=12 * DAY - 120)
    assert len(rig.notices) == 1
    rig.round(after=120)
    rig.round()
    [_, warning] = rig.notices
    assert "about to expire" in warning


def test_an_archive_that_keeps_failing_is_one_incident():
    rig = InspectorRig()
    rig.fail("A")
    for _ in range(10):
        rig.round(refusing("put_many"))
    assert (len(rig.notices), len(rig.dlq.messages)) == (1, 1)
