import pytest

from sluice.processor.api.exchange import NoAnswer
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import function_arn, queue_arn


@pytest.mark.parametrize(
    ("error", "function", "rules", "why_kept"),
    [
        ("Rate exceeded", "resize", "", None),
        ("503 Server Error: for url", "resize", "", None),
        ("Order 503 is unknown", "resize", "", "does not look transient"),
        ("Stock not found", "resize", "keep source=other; retry cause='STOCK*found'", None),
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
    assert {each.body for each in rig.returned} == {"redriven", "unknown"}
    assert rig.archive.objects == {}


def test_a_job_that_sqs_redrove_from_sluices_own_queue_is_retried_automatically():
    rig = InspectorRig(retry_delay="0s")
    rig.dlq.put("job", DeadLetterQueueSourceArn=queue_arn("jobs"))
    rig.round()
    assert [each.sent.body for each in rig.queues[queue_arn("jobs")].history] == ["job"]


def test_no_rule_repeats_a_call_that_retry_on_timeout_forbids():
    processor = ProcessorRig(retry_on_timeout="false")
    processor.api.script(NoAnswer("Timed out.", timed_out=True, may_have_arrived=True))
    processor.send(1)
    processor.play()
    rig = InspectorRig(processor=processor, retry_delay="0s", rules="retry")
    rig.round()
    assert rig.counts == [1]
    assert len(processor.queue.history) == 1
