from contextlib import suppress

import pytest

from sluice.inspector.state import RetryResults
from tests.support.inspector_rig import DAY, InspectorRig
from tests.support.rig import Killed, killing_at


def recurrences(rig):
    return ["recurrence" in title for title in rig.titles]


@pytest.mark.parametrize("command", [["discard", "--yes"], ["retry"]])
def test_a_group_that_a_person_emptied_recurs_each_time(dlq, command):
    rig = InspectorRig()
    for _ in range(3):
        rig.redrive("a")
        rig.round()
        rig.round()
        dlq(rig, *command, rig.groups[0].id)
    assert recurrences(rig) == [False, True, True]


def test_a_reminder_is_no_recurrence_and_neither_is_a_group_that_never_emptied(dlq):
    rig = InspectorRig()
    rig.redrive("a")
    rig.round()
    dlq(rig, "discard", "--yes", rig.groups[0].id)
    rig.redrive("a")
    rig.redrive("b")
    rig.round()
    dlq(rig, "retry", "--all", "--limit", "1")
    rig.consume_and_fail()
    rig.round(after=DAY)
    assert recurrences(rig) == [False, True, False]


def test_a_letter_that_fails_its_automatic_retry_is_no_recurrence():
    rig = InspectorRig(rules="retry", retry_delay="0s")
    rig.redrive("a")
    for _ in range(5):
        rig.round()
        rig.consume_and_fail()
    assert not any(recurrences(rig))
    assert (rig.groups[0].results.sent, rig.groups[0].results.came_back) == (3, 3)


def test_a_group_that_automatic_retries_keep_emptying_recurs_once_a_day():
    rig = InspectorRig(retry_delay="0s")
    for hour in range(30):
        rig.fail("Timed out", payload=str(hour))
        rig.round(after=3600)
    assert recurrences(rig) == [False, True, True]


def test_a_sampled_queue_that_was_emptied_reports_its_group_again():
    rig = InspectorRig(sampled=True)
    rig.fail("A")
    rig.round()
    rig.dlq.messages.clear()
    rig.round()
    for _ in range(2):
        rig.fail("A")
        rig.round()
    assert recurrences(rig) == [False, True]


def holding(count):
    rig = InspectorRig()
    for number in range(count):
        rig.clock.sleep(1)
        rig.redrive(f"order {number}")
    rig.round()
    return rig


def test_a_group_counts_what_came_back_since_the_last_retry_command(dlq):
    rig = holding(30)
    dlq(rig, "retry", "--all", "--limit", "10")
    assert [each.body for each in rig.returned] == [f"order {n}" for n in range(10)]
    for body in ("order 1", "order 2", "order 3", "a new order"):
        rig.redrive(body)
    rig.round()
    assert "10 retried since 2027-01-15 08:01 UTC, and 3 came back." in dlq(rig, "list")
    assert rig.groups[0].by_retries == {0: 24}
    dlq(rig, "retry", "--all", "--limit", "2")
    rig.redrive("order 4")
    rig.round()
    assert rig.groups[0].results == RetryResults(rig.groups[0].results.since, 2, 0)


def test_a_letter_that_comes_back_with_another_cause_counts_for_the_group_that_it_left(dlq):
    rig = InspectorRig()
    rig.fail("First", payload="1")
    rig.fail("First", payload="2")
    rig.round()
    dlq(rig, "retry", "--all", "--limit", "1")
    rig.fail("Second", payload=rig.invoked[0][1])
    rig.round()
    assert {each.cause: each.results.came_back for each in rig.groups} == {
        "Error: First": 1,
        "Error: Second": 0,
    }


def test_a_kill_at_any_call_counts_a_returning_letter_once(dlq):
    for number in range(1, 25):
        rig = holding(4)
        dlq(rig, "retry", "--all", "--limit", "3")
        rig.redrive("order 0")
        with suppress(Killed):
            rig.round(killing_at(number, after=True))
        rig.round(after=600)
        assert (rig.counts, rig.groups[0].results.came_back) == ([2], 1)


def test_a_sampled_queue_that_keeps_being_drained_recurs_once_a_day():
    rig = InspectorRig(sampled=True)
    for _ in range(100):
        rig.fail("A")
        rig.round(after=300)
        rig.dlq.messages.clear()
        rig.round()
    assert recurrences(rig) == [False, True]


def test_a_recurrence_does_not_quote_a_letter_that_was_discarded(dlq):
    rig = InspectorRig()
    rig.redrive("The first")
    rig.round()
    dlq(rig, "discard", "--yes", rig.groups[0].id)
    rig.redrive("The second")
    rig.round()
    assert "Sample: The second" in rig.notices[1]
