"""How often a digest is sent when every letter has a different cause."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import digest_budget
from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget
from tests.support.inspector_rig import InspectorRig
from tests.support.job_queue import JobQueue
from tests.support.letter_samples import NAMES
from tests.support.samples import queue_arn


def minutes_with_a_digest(rig, minutes, fail):
    minutes_notified = []
    for minute in range(minutes):
        before = len(rig.notices)
        fail(minute)
        rig.round()
        minutes_notified += [minute] * (len(rig.notices) - before)
    return minutes_notified


def new_cause_each_minute(rig):
    return lambda minute: rig.fail(f"Step {NAMES[minute]} broke")


@pytest.mark.parametrize("sampled", [False, True])
def test_a_new_cause_each_minute_is_reported_at_once_and_then_twice_an_hour(sampled):
    rig = InspectorRig(sampled=sampled)
    minutes_notified = minutes_with_a_digest(rig, 65, new_cause_each_minute(rig))
    assert minutes_notified[:3] == [0, 1, 2]
    assert minutes_notified[3:] == pytest.approx([30, 60], abs=1)


def test_a_new_source_each_minute_is_limited_too():
    rig = InspectorRig()
    minutes_notified = minutes_with_a_digest(
        rig, 59, lambda minute: rig.fail("A", function=NAMES[minute])
    )
    assert len(minutes_notified) == 6


def test_what_had_to_wait_is_reported_later_and_a_sampled_queue_is_left_alone_meanwhile():
    for sampled in (False, True):
        rig = InspectorRig(sampled=sampled)
        minutes_with_a_digest(rig, 4, new_cause_each_minute(rig))
        minutes_with_a_digest(rig, 30, lambda _: None)
        assert len(rig.notices) == 4
        assert NAMES[3] in rig.notices[3]
        assert rig.dlq.history[3].receives == 1


@pytest.mark.parametrize(("error", "function"), [("Disk full", "pay"), ("Timed out", "resize")])
def test_a_new_problem_is_reported_at_once_and_first_despite_many_other_causes(error, function):
    rig = InspectorRig()
    minutes_with_a_digest(rig, 20, new_cause_each_minute(rig))
    rig.fail(error, function=function)
    rig.round()
    assert len(rig.notices) == 4
    assert error in rig.notices[3].split("Cause:")[1]


def test_letters_that_were_retried_while_their_digest_waited_are_still_reported():
    rig = InspectorRig(retry_delay="0s")
    minutes_with_a_digest(rig, 4, lambda n: rig.fail(f"{NAMES[n]} timed out", payload=str(n)))
    assert len(rig.invoked) == 4
    assert len(rig.notices) == 3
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


@given(st.lists(st.tuples(st.integers(0, 2000), st.booleans()), max_size=40))
def test_digests_never_exceed_the_tokens(rounds):
    budget, settings, now, sent = DigestBudget(), Settings(), 0, 0
    for wait, is_urgent in rounds:
        now += wait
        if digest_budget.allows(budget, settings, now, is_urgent=is_urgent):
            budget, sent = digest_budget.after_digest(budget, settings, now), sent + 1
        assert sent <= 5 + now / 1800
