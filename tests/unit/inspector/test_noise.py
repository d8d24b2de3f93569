"""Causes that never repeat: how often the admins hear, and what happens when groups run out."""

from itertools import product

import pytest
from attrs import evolve

from sluice.inspector import overflow
from tests.support.inspector_rig import InspectorRig
from tests.support.job_queue import JobQueue
from tests.support.samples import function_arn, queue_arn

NAMES = ["".join(letters).title() for letters in product("klnrst", "iou", "klnrst", "iouyz")]


def minutes_with_a_digest(rig, minutes, fail):
    told = []
    for minute in range(minutes):
        before = len(rig.notices)
        fail(minute)
        rig.round()
        told += [minute] * (len(rig.notices) - before)
    return told


def noise(rig):
    return lambda minute: rig.fail(f"No customer named {NAMES[minute]}")


@pytest.mark.parametrize("sampled", [False, True])
def test_a_new_cause_each_minute_is_told_at_once_and_then_twice_an_hour(sampled):
    rig = InspectorRig(sampled=sampled)
    told = minutes_with_a_digest(rig, 65, noise(rig))
    assert told[:3] == [0, 1, 2]
    assert told[3:] == pytest.approx([30, 60], abs=1)


def test_a_new_source_each_minute_is_paced_too():
    rig = InspectorRig()
    told = minutes_with_a_digest(rig, 59, lambda minute: rig.fail("A", function=NAMES[minute]))
    assert len(told) == 6


def test_what_had_to_wait_is_told_later_and_a_sampled_queue_is_left_alone_meanwhile():
    for sampled in (False, True):
        rig = InspectorRig(sampled=sampled)
        minutes_with_a_digest(rig, 4, noise(rig))
        minutes_with_a_digest(rig, 30, lambda _: None)
        assert (len(rig.notices), NAMES[3] in rig.notices[3]) == (4, True)
        assert rig.dlq.history[3].receives == 1


@pytest.mark.parametrize(("error", "function"), [("Disk full", "pay"), ("Timed out", "resize")])
def test_a_new_problem_is_told_at_once_and_first_despite_the_noise(error, function):
    rig = InspectorRig()
    minutes_with_a_digest(rig, 20, noise(rig))
    rig.fail(error, function=function)
    rig.round()
    assert len(rig.notices) == 4
    assert error in rig.notices[3].split("Cause:")[1]


def test_letters_that_went_back_while_their_digest_waited_are_still_told():
    rig = InspectorRig(retry_delay="0s")
    minutes_with_a_digest(rig, 4, lambda n: rig.fail(f"{NAMES[n]} timed out", payload=str(n)))
    assert (len(rig.invoked), len(rig.notices)) == (4, 3)
    rig.round(after=1800)
    assert rig.notices[3].startswith("1 dead letter from resize")
    assert "They have all been retried" in rig.notices[3]


def test_a_short_remind_after_is_kept_to():
    rig = InspectorRig(remind_after="1m")
    rig.fail("A")
    assert minutes_with_a_digest(rig, 8, lambda _: None) == list(range(8))


def test_thirty_sampled_queues_take_one_digest():
    rig, names = InspectorRig(), [f"queue-{name}" for name in NAMES[:30]]
    for name in names:
        rig.queues[queue_arn(name)] = JobQueue(rig.clock, name)
        rig.queues[queue_arn(name)].put("?")
    rig.scope = evolve(rig.scope, sampled=tuple(map(queue_arn, names)))
    rig.round()
    rig.round()
    [notice] = rig.notices
    assert [name for name in names if f"peek {queue_arn(name)}" not in notice] == []


@pytest.fixture
def overflowed(monkeypatch):
    def overflowed(**settings):
        monkeypatch.setattr(overflow, "MAX_GROUPS", 3)
        monkeypatch.setattr(overflow, "MAX_OVERFLOW_GROUPS", 3)
        rig = InspectorRig(retry_delay="0s", **settings)
        rig.fail(*NAMES[:10])
        rig.round()
        assert rig.counts == [7, 1, 1, 1]
        return rig

    return overflowed


def test_timeouts_are_retried_three_times_though_the_groups_have_overflowed(overflowed):
    rig = overflowed()
    for name in NAMES[:10]:
        rig.fail("A", function=name)
    for _ in range(4):
        for number, name in enumerate(NAMES[:20]):
            rig.fail(f"{name} timed out", payload=str(number))
        rig.round()
    assert sorted(rig.invoked) == sorted([(function_arn("resize"), str(n)) for n in range(20)] * 3)
    [shared] = [group for group in rig.groups if group.signature.is_transient]
    assert shared.by_retries == {3: 20}


def test_each_letters_own_rule_holds_though_the_groups_have_overflowed(overflowed):
    rig = overflowed(rules="keep cause=payment; retry cause='lock wait'; retry cause=timed; keep")
    for error in ("Payment timed out", "Lock wait", "Search timed out", "Throttled", "Invalid"):
        rig.fail(error, payload=f'"{error}"')
    rig.round()
    assert sorted(payload for _, payload in rig.invoked) == ['"Lock wait"', '"Search timed out"']
    assert "Payment timed out (and other causes" in rig.notices[1]


def test_another_source_is_told_though_the_groups_have_overflowed(overflowed):
    rig = overflowed()
    rig.fail("Disk full", function="pay")
    rig.round()
    assert rig.notices[1].startswith("1 dead letter from pay")
