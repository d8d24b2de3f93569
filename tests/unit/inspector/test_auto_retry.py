import json
from contextlib import suppress
from itertools import pairwise

import pytest

from sluice.letters import LABEL
from sluice.ports import Attribute
from sluice.sqs_limits import MAX_BYTES
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig
from tests.support.rig import Killed, killing_at
from tests.support.samples import texts

AT_ONCE = {"rules": "retry source=orders*", "retry_delay": "0s"}
MIXED = {
    "s": Attribute("String", "é"),
    "n": Attribute("Number.int", "7"),
    "b": Attribute("Binary", b"\x00\xff"),
}
TEN = MIXED | texts(**dict.fromkeys("tuvwxyz", "1"))


@pytest.mark.parametrize("attributes", [{}, MIXED, TEN], ids=len)
@pytest.mark.parametrize("fifo", [False, True])
def test_a_letter_that_always_fails_is_retried_unchanged_three_times_and_is_then_reported(
    attributes, fifo
):
    rig = InspectorRig(fifo=fifo, **AT_ONCE)
    rig.redrive('{"id":"x"}', attributes, "a" if fifo else None)
    for _ in range(6):
        rig.round(after=1)
        rig.consume_and_fail()
    assert [(each.body, each.attributes) for each in rig.returned] == [
        ('{"id":"x"}', attributes)
    ] * 3
    assert rig.counts == [1]
    assert len(rig.notices) == 2
    assert "failed again after being retried 3 times" in rig.notices[1]


def test_retries_back_off_and_keep_to_their_rate():
    rig = InspectorRig(rules="retry", retry_delay="10m", retry_rate="1/s")
    for body in "abc":
        rig.redrive(body)
    for _ in range(80):
        rig.round()
        rig.consume_and_fail()
    times = [each.sent_at for each in rig.source.history]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert gaps[:2] == [1, 1]
    assert 1200 <= gaps[2] < 1400
    assert 2400 <= gaps[5] < 2600


def test_fifo_letters_return_to_their_own_groups_in_order_whatever_their_bodies():
    rig = InspectorRig(fifo=True, **AT_ONCE)
    letters = [(json.dumps({"ab"[n % 2]: n}), "gh"[n % 3 == 0]) for n in range(30)]
    for body, group in letters:
        rig.redrive(body, group=group)
    rig.round()
    assert [(each.body, each.group) for each in rig.returned] == letters


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_while_retrying_can_repeat_one_letter_and_loses_none(after):
    for number in range(1, 45):
        rig = InspectorRig(**AT_ONCE)
        for body in "abc":
            rig.redrive(body)
        with suppress(Killed):
            rig.round(killing_at(number, after=after))
        rig.round(after=600)
        assert {each.body for each in rig.returned} == set("abc")
        assert rig.groups == []
        assert len(rig.returned) <= 4


def test_a_target_that_is_gone_is_reported_and_keeps_its_letters():
    rig = InspectorRig(**AT_ONCE)
    del rig.queues[rig.source_arn]
    rig.redrive("a")
    rig.fail("Task timed out")
    for _ in range(5):
        rig.round()
    assert rig.counts == [1]
    assert len(rig.invoked) == 1
    assert len(rig.notices) == 2
    rig.queues[rig.source_arn] = rig.source
    for _ in range(6):
        rig.round()
        rig.consume_and_fail()
    assert len(rig.returned) == 3


@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize(
    ("body", "attributes"),
    [
        ("1", MIXED),
        ("1", TEN),
        ("1", texts(**{LABEL: "theirs"})),
        (f'"{"x" * (MAX_BYTES - 2)}"', {}),
    ],
    ids=["small", "ten attributes", "a foreign label", "largest"],
)
def test_the_processors_job_keeps_its_key_body_and_attributes_over_every_retry(
    body, attributes, fifo
):
    processor = ProcessorRig(fifo=fifo, max_attempts="1", outage_statuses="none")
    processor.api.answer = lambda call: 503
    rig = InspectorRig(processor=processor, retry_delay="0s")
    processor.send(body, attributes=attributes, group="a" if fifo else None)
    for _ in range(6):
        processor.play()
        rig.round()
    sent = [(call.body.decode(), call.headers["Idempotency-Key"]) for call in processor.api.calls]
    assert len(sent) == 4
    assert len(set(sent)) == 1
    assert sent[0][0] == body
    assert rig.counts == [1]
    assert attributes.items() <= processor.queue.history[-1].sent.attributes.items()
    assert len(rig.archive.objects) == 1


def test_a_letter_whose_object_was_deleted_holds_back_no_other():
    rig = InspectorRig(retry_delay="0s")
    for body in "abc":
        rig.redrive(body)
    rig.round()
    del rig.archive.objects[min(rig.archive.objects)]
    rig.parameters.texts["rules"] = "retry"
    rig.round()
    assert len(rig.returned) == 2
    assert rig.groups == []
