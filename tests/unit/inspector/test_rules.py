"""Routes and mutes, from the rule to the notice."""

import pytest
from attrs import evolve

from sluice.inspector.rules import RULES, Mute, Read, Route
from sluice.settings import Invalid
from tests.support.inspector_rig import DAY, InspectorRig
from tests.support.letter_samples import NAMES
from tests.support.samples import queue_arn

UNTIL = "until=2027-01-15T10:00"  # Two hours after the rig's clock starts.


def channels(rig):
    return [labels.get("channel") for _, _, labels in rig.topic.published]


def test_each_action_as_people_type_it():
    text = "Route source=a Channel=Shop; read error=body.why\n"
    text += 'mute group=ABCD until="2027-01-15 08:00 UTC"'
    assert RULES.read(text) == (Route("shop", "a"), Read("body.why"), Mute(1_800_000_000, "abcd"))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("route source=a", "needs channel="),
        ("route channel=slack://a/b", "not a URL"),
        ("mute group=abcd", "needs until="),
        ("mute group=abcd until=2h", "such as 2027"),
        ("mute group=orders until=2027-01-01", "a group's id"),
        ("read error=a cause=b", "takes each of"),
        ("silence", "starts with one of"),
    ],
)
def test_a_bad_rule_says_what_is_wrong(text, reason):
    with pytest.raises(Invalid, match=reason):
        RULES.read(text)


@pytest.mark.parametrize("sampled", [False, True])
def test_each_channel_gets_one_digest_of_its_own_sources(sampled):
    rig = InspectorRig(sampled=sampled, rules="route source=pay* channel=money")
    for function in ("pay-in", "pay-out", "resize"):
        rig.fail("A", function=function)
    rig.round()
    rig.round()
    usual, money = rig.notices
    assert channels(rig) == [None, "money"]
    assert ("pay-" in usual, "resize" in usual) == (False, True)
    assert ("pay-in" in money, "pay-out" in money, "resize" in money) == (True, True, False)


def test_a_route_may_name_the_dead_letter_queue_and_changes_no_retry():
    rig = InspectorRig(retry_delay="0s", rules="route source=dlq channel=shop; keep")
    rig.fail("Timed out")
    rig.round()
    assert (channels(rig), rig.invoked) == (["shop"], [])


def test_one_channels_flood_of_causes_does_not_delay_another():
    rig = InspectorRig(rules="route source=noisy channel=noisy")
    rig.fail("First")
    for name in NAMES[:10]:
        rig.fail(name, function="noisy")
        rig.round()
    rig.fail("Second")
    rig.round()
    assert channels(rig).count(None) == 2


def test_a_muted_group_is_collected_and_retried_and_reported_when_the_mute_ends():
    rig = InspectorRig(retry_delay="0s", rules=f"mute source=resize {UNTIL}")
    rig.fail("A", "Timed out")
    rig.fail("B", function="other")
    rig.round()
    assert (rig.titles, len(rig.invoked)) == (["1 dead letter from other"], 1)
    rig.round(after=7200)
    assert "Error: A" in rig.notices[1]


def test_a_sampled_group_is_muted_by_the_id_in_its_digest_but_not_its_expiry():
    rig = InspectorRig(sampled=True)
    rig.fail("A")
    rig.round()
    id_ = rig.notices[0].split("(group ")[1][:10]
    rig.parameters.texts["rules"] = f"mute group={id_} until=2028-01-01"
    rig.round(after=2 * DAY)
    assert len(rig.notices) == 1
    rig.round(after=10 * DAY)
    assert "about to expire" in rig.titles[1]


def test_the_digest_of_many_long_names_ends_by_counting_the_rest():
    rig = InspectorRig()
    names = [f"{number:080}" for number in range(400)]
    for name in names:
        rig.add_queue(name, "a")
    rig.scope = evolve(rig.scope, sampled=tuple(map(queue_arn, names)))
    rig.round()
    [notice] = rig.notices
    assert notice.count("holds about") + int(notice.split()[-2]) == 400


@pytest.mark.parametrize("rules_later", [f"mute {UNTIL}", ""])
def test_a_sampled_group_is_reported_as_soon_as_its_mute_ends_or_is_removed(rules_later):
    rig = InspectorRig(sampled=True, rules=f"mute {UNTIL}")
    rig.fail("A")
    rig.round()
    rig.round()
    assert (rig.notices, rig.dlq.history[0].receives) == ([], 1)
    rig.parameters.texts["rules"] = rules_later
    rig.round(after=7200 if rules_later else 60)
    assert len(rig.notices) == 1


def test_a_channel_that_shares_a_sampled_queue_keeps_to_its_allowance_and_misses_nothing():
    rig = InspectorRig(sampled=True, rules="route source=noisy channel=noisy")
    rig.fail(*"AAA")
    for name in NAMES[:8]:
        rig.fail(name, function="noisy")
        rig.round()
    assert channels(rig) == [None, "noisy", "noisy", "noisy"]
    for _ in range(31):
        rig.round()
    assert [name for name in NAMES[:8] if "".join(rig.notices).count(f"Error: {name}") != 1] == []
    assert rig.dlq.history[0].receives == 9
