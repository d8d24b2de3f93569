import re

import pytest
from attrs import evolve

from sluice.inspector import queue_patterns, status
from tests.support.inspector_rig import InspectorRig
from tests.support.samples import destination_letter, queue_arn

PATTERN = queue_arn("prod-*")


def with_lists(collected=(), sampled=(), **settings):
    rig = InspectorRig(**settings)
    rig.scope = evolve(rig.scope, collected=collected, sampled=sampled)
    return rig


def is_untouched(queue):
    return [each.receives for each in queue.messages.values()] == [0]


@pytest.mark.parametrize("place", ["redrive policy", "function DLQ", "subscription"])
def test_a_new_dead_letter_queue_is_collected_in_the_next_round(place):
    rig = with_lists(collected=(PATTERN,))
    rig.round()
    queue, other = (rig.add_queue(name, "a", named_by=place) for name in ("prod-a", "test-a"))
    rig.round()
    assert (rig.counts, queue.messages) == ([1], {})
    assert is_untouched(other)


@pytest.mark.parametrize("kind", ["collected", "sampled"])
def test_a_work_queue_is_never_read_even_if_it_is_also_a_dead_letter_queue(kind):
    rig = with_lists(**{kind: (PATTERN,)})
    queue = rig.add_queue("prod-retry", "a", named_by="redrive policy")
    rig.account.work.add(queue_arn("prod-retry"))
    assert list(rig.round().left_alone) == [queue_arn("prod-retry")]
    assert is_untouched(queue)
    assert (rig.notices, status.read(rig.index).letters) == ([], 0)


def test_a_queue_that_nothing_names_is_left_alone_and_reported_once():
    rig = with_lists(collected=(PATTERN,))
    queue = rig.add_queue("prod-jobs", "a")
    for _ in range(3):
        rig.round()
    assert is_untouched(queue)
    assert rig.account.places_read.count("subscription") == 1
    rig.scope = evolve(rig.scope, collected=(PATTERN, queue_arn("prod-jobs")))
    rig.round()
    assert rig.titles == [
        "Not collecting prod-jobs",
        "1 dead letter from prod-jobs",
        "Resolved: Not collecting prod-jobs",
    ]


@pytest.mark.parametrize(
    ("place", "wait"), [("redrive policy", 0), ("rule target", queue_patterns.CHECK_LASTS)]
)
def test_a_queue_that_stops_being_a_dead_letter_queue_stops_being_collected(place, wait):
    rig = with_lists(collected=(PATTERN,))
    queue = rig.add_queue("prod-a", "a", named_by=place)
    rig.round()
    rig.account.uses.clear()
    queue.put("b")
    rig.round(after=wait)
    assert is_untouched(queue)


@pytest.mark.parametrize("denied", ["queues", "work_queues", "redrive policy"])
def test_a_check_that_cannot_be_made_leaves_the_queue_alone_and_stops_no_other(denied):
    rig = with_lists(collected=(PATTERN, queue_arn("dlq")))
    queue = rig.add_queue("prod-a", "a", named_by="redrive policy")
    rig.fail("A")
    rig.account.denied.add(denied)
    rig.round()
    assert is_untouched(queue)
    assert rig.counts == [1]
    assert "not authorized" in rig.notices[-1]
    rig.account.denied.clear()
    rig.round()
    assert queue.messages == {}
    assert rig.titles[-1].startswith("Resolved")


def test_an_arn_wins_over_a_pattern_and_otherwise_sampling_wins():
    rig = with_lists((queue_arn("prod-a"), queue_arn("*")), (PATTERN, queue_arn("dlq")))
    for name in ("prod-a", "prod-b", "test-a"):
        rig.add_queue(name)
    found = queue_patterns.expand(rig.scope, rig.account)
    assert found.collected == list(map(queue_arn, ["prod-a", "orders", "test-a"]))
    assert found.sampled == list(map(queue_arn, ["dlq", "prod-b"]))


def test_a_pattern_for_another_region_or_for_too_many_queues_is_reported(monkeypatch):
    monkeypatch.setattr(queue_patterns, "MAX_MATCHES", 1)
    rig = with_lists(sampled=(queue_arn("*"), PATTERN.replace("us-east-1", "eu-west-1")))
    errors = " ".join(rig.round().unreadable.values())
    assert "own account and region" in errors
    assert "The limit is 1." in errors


@pytest.mark.parametrize("kind", ["collected", "sampled"])
def test_two_hundred_queues_take_no_empty_receive_and_one_digest(kind):
    def counting(name, call):
        empty.append(name == "receive" and not (result := call()))
        return result if name == "receive" else call()

    rig, empty = with_lists(**{kind: (PATTERN,)}), []
    for number in range(200):
        rig.add_queue(f"prod-{number:075}", *"abcd", named_by="redrive policy")
    rig.round(counting)
    rig.round(counting)
    assert not any(empty)
    assert rig.titles == ["800 dead letters from 200 sources"]
    assert status.read(rig.index).letters == 800


def test_a_retry_target_may_be_a_pattern():
    rig = InspectorRig(retry_delay="0s")
    rig.scope = evolve(rig.scope, other_targets=(queue_arn("ord*"),))
    rig.parameters.texts["rules"] = "retry"
    rig.redrive("a")
    rig.dlq.put(destination_letter("Timed out"))
    rig.round()
    assert (len(rig.returned), rig.invoked) == (1, [])


def test_a_matched_queue_that_has_just_been_deleted_is_no_problem():
    rig = with_lists(collected=(PATTERN,), sampled=(queue_arn("test-*"),))
    rig.account.queues = lambda _: [queue_arn("prod-gone"), queue_arn("test-gone")]
    assert (rig.round().unreadable, rig.notices) == ({}, [])


def test_a_failed_check_does_not_resolve_the_notice_about_a_queue():
    rig = with_lists(collected=(PATTERN,))
    rig.add_queue("prod-jobs", "a")
    rig.round()
    rig.account.denied.add("work_queues")
    rig.round()
    assert rig.titles == ["Not collecting prod-jobs", "Cannot inspect prod-jobs"]


def test_the_list_names_the_work_queues_that_were_left_alone(dlq):
    rig = with_lists(sampled=(PATTERN,))
    rig.add_queue("prod-jobs", "a")
    rig.account.work.add(queue_arn("prod-jobs"))
    rig.round()
    assert "not read: prod-jobs" in dlq(rig, "list")


def test_the_list_names_a_queue_that_is_not_collected(dlq):
    rig = with_lists(collected=(PATTERN,))
    rig.add_queue("prod-jobs", "a")
    rig.round()
    assert "prod-jobs matches a pattern, but is not collected. " in dlq(rig, "list")


def test_the_deepest_sampled_queues_come_first_in_a_digest():
    rig = with_lists(sampled=(PATTERN,))
    for depth in range(1, 6):
        rig.add_queue(f"prod-{depth}", *"a" * depth)
    rig.round()
    assert re.findall(r"prod-(\d) holds", rig.notices[0]) == list("54321")
