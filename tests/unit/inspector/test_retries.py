import json
from contextlib import suppress
from itertools import pairwise

import pytest

from sluice.inspector.settings import RULES, Rule
from sluice.letters import LABEL
from sluice.ports import Attribute, Outgoing
from sluice.processor.ports import NoAnswer
from sluice.sqs_limits import MAX_BYTES
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig
from tests.support.rig import Killed, killing_at
from tests.support.samples import function_arn, queue_arn, texts

AT_ONCE = {"rules": "retry source=orders*", "retry_delay": "0s"}
MIXED = {
    "s": Attribute("String", "é"),
    "n": Attribute("Number.int", "7"),
    "b": Attribute("Binary", b"\x00\xff"),
}
TEN = MIXED | texts(**dict.fromkeys("tuvwxyz", "1"))


@pytest.mark.parametrize("attributes", [{}, MIXED, TEN], ids=len)
@pytest.mark.parametrize("fifo", [False, True])
def test_a_letter_that_always_fails_returns_unchanged_three_times_and_is_then_reported(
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
    assert (rig.counts, len(rig.notices)) == ([1], 2)
    assert "failed again after being retried 3 times" in rig.notices[1]


def test_identical_letters_each_get_their_retries():
    rig = InspectorRig(**AT_ONCE)
    for _ in range(60):
        rig.redrive("same")
    for _ in range(6):
        rig.round()
        rig.consume_and_fail()
    assert (len(rig.returned), rig.counts) == (180, [60])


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
    assert (1200 <= gaps[2] < 1400, 2400 <= gaps[5] < 2600) == (True, True)


def test_fifo_letters_return_to_their_own_groups_in_order_whatever_their_shape():
    rig = InspectorRig(fifo=True, **AT_ONCE)
    letters = [(json.dumps({"ab"[n % 2]: n}), "gh"[n % 3 == 0]) for n in range(30)]
    for body, group in letters:
        rig.redrive(body, group=group)
    rig.round()
    assert [(each.body, each.group) for each in rig.returned] == letters


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_while_returning_can_repeat_one_letter_and_loses_none(after):
    for number in range(1, 45):
        rig = InspectorRig(**AT_ONCE)
        for body in "abc":
            rig.redrive(body)
        with suppress(Killed):
            rig.round(killing_at(number, after=after))
        rig.round(after=600)
        assert ({each.body for each in rig.returned}, rig.groups) == (set("abc"), [])
        assert len(rig.returned) <= 4


@pytest.mark.parametrize(
    ("error", "function", "rules", "why_kept"),
    [
        ("Rate exceeded", "resize", "", None),
        ("503 Server Error: for url", "resize", "", None),
        ("Order 503 is unknown", "resize", "", "does not look transient"),
        ("Deadlock found", "resize", "keep source=other; retry cause='DEAD*found'", None),
        ("Task timed out", "resize", "keep source=res*\nretry", "a `keep` rule matches"),
        ("Task timed out", "stranger", "retry", "not in RetryTargetArns"),
    ],
)
def test_what_is_retried(error, function, rules, why_kept):
    rig = InspectorRig(retry_delay="0s", rules=rules)
    rig.fail(error, function=function)
    rig.round()
    assert rig.invoked == ([] if why_kept else [(function_arn("resize"), '{"n": 1}')])
    assert (why_kept or "automatically") in rig.notices[0]


def test_a_letter_with_no_cause_waits_for_a_rule_which_may_name_its_target():
    rig = InspectorRig(retry_delay="0s")
    rig.redrive("redriven")
    rig.dlq.put("unknown")
    rig.round()
    assert rig.returned == []
    rig.parameters.texts["rules"] = f"retry to={rig.source_arn}"
    rig.round()
    assert ({each.body for each in rig.returned}, rig.archive.objects) == (
        {"redriven", "unknown"},
        {},
    )


def test_a_target_that_is_gone_is_reported_and_keeps_its_letters():
    rig = InspectorRig(**AT_ONCE)
    del rig.queues[rig.source_arn]
    rig.redrive("a")
    rig.fail("Task timed out")
    for _ in range(5):
        rig.round()
    assert (rig.counts, len(rig.invoked), len(rig.notices)) == ([1], 1, 2)
    rig.queues[rig.source_arn] = rig.source
    for _ in range(6):
        rig.round()
        rig.consume_and_fail()
    assert len(rig.returned) == 3


def test_a_job_that_sqs_redrove_from_sluices_own_queue_returns_by_itself():
    rig = InspectorRig(retry_delay="0s")
    rig.dlq.put("job", DeadLetterQueueSourceArn=queue_arn("jobs"))
    rig.round()
    assert [each.sent.body for each in rig.queues[queue_arn("jobs")].history] == ["job"]


@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize(
    ("body", "attributes"),
    [
        ("1", MIXED),
        ("1", TEN),
        ("1", texts(**{LABEL: "theirs"})),
        (f'"{"x" * (MAX_BYTES - 2)}"', {}),
    ],
    ids=["small", "ten attributes", "a stranger's label", "largest"],
)
def test_the_processors_job_keeps_its_key_body_and_attributes_over_every_pass(
    body, attributes, fifo
):
    processor = ProcessorRig(fifo=fifo, max_attempts="1")
    processor.api.answer = lambda call: 503
    rig = InspectorRig(processor=processor, retry_delay="0s")
    processor.send(body, attributes=attributes, group="a" if fifo else None)
    for _ in range(6):
        processor.play()
        rig.round()
    sent = [(call.body.decode(), call.headers["Idempotency-Key"]) for call in processor.api.calls]
    assert (len(sent), len(set(sent)), sent[0][0] == body, rig.counts) == (4, 1, True, [1])
    assert attributes.items() <= processor.queue.history[-1].sent.attributes.items()
    assert len(rig.archive.objects) == 1


def test_one_failure_that_the_processor_sent_twice_counts_once():
    processor = ProcessorRig()
    processor.send("not JSON")
    processor.play()
    rig, [letter] = InspectorRig(processor=processor), processor.letters
    rig.round()
    rig.dlq.send_many([Outgoing(letter.body, letter.attributes)])
    rig.round()
    assert (rig.counts, rig.dlq.messages) == ([1], {})


def test_no_rule_repeats_a_call_that_retry_on_timeout_forbids():
    processor = ProcessorRig(retry_on_timeout="false")
    processor.api.script(NoAnswer("Timed out.", timed_out=True, may_have_arrived=True))
    processor.send(1)
    processor.play()
    rig = InspectorRig(processor=processor, retry_delay="0s", rules="retry")
    rig.round()
    assert (rig.counts, len(processor.queue.history)) == ([1], 1)


def test_rules_as_people_type_them():
    text = 'RETRY Cause="a; b"  # why\r\n\r\nkeep source=x;retry'
    assert RULES.read(text) == (Rule(True, "a; b"), Rule(False, source="x"), Rule(True))


@pytest.mark.parametrize(
    "text", ["deadlock", "retry deadlock", "retry cause=", "retry to=orders", 'retry cause="a']
)
def test_an_unclear_rule_is_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        RULES.read(text)


def test_a_failure_that_makes_two_letters_still_runs_out_of_retries():
    rig, failures = InspectorRig(retry_delay="0s"), 0
    for _ in range(10):
        while failures <= len(rig.invoked):
            rig.dlq.put('{"n": 1}', texts(RequestID="r", ErrorCode="200", ErrorMessage="Timed out"))
            rig.fail("Timed out")
            failures += 1
        rig.round()
    assert len(rig.invoked) == 3


def test_a_letter_whose_object_was_deleted_holds_back_no_other():
    rig = InspectorRig(retry_delay="0s")
    for body in "abc":
        rig.redrive(body)
    rig.round()
    del rig.archive.objects[min(rig.archive.objects)]
    rig.parameters.texts["rules"] = "retry"
    rig.round()
    assert (len(rig.returned), rig.groups) == (2, [])
