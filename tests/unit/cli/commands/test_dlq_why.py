import json

import pytest

from sluice.ports import SluiceError
from tests.support.fake_logs import python_error
from tests.support.inspector_rig import InspectorRig


def failing(*, logs_the_id=True, sampled=False):
    rig = InspectorRig(sampled=sampled)
    rig.redrive("{}")
    first = f"Got {rig.dlq.history[0].id}" if logs_the_id else "Starting"
    consumer = rig.logs.add_consumer(rig.source_arn, "ship")
    rig.logs.invocation(consumer, rig.clock.now + 1, first, python_error("KeyError: 'sku'"))
    rig.round()
    return rig, rig.notices[0].split("(group ")[1][:10]


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize(("logs_the_id", "found_by"), [(True, "message id"), (False, "time")])
def test_it_says_which_of_the_two_it_found(dlq, logs_the_id, found_by, sampled):
    rig, group = failing(logs_the_id=logs_the_id, sampled=sampled)
    found = json.loads(dlq(rig, "why", group[:6], "--json"))
    assert (found["found_by"], found["error"]) == (found_by, "KeyError: 'sku'")
    shown = dlq(rig, "why", group)
    assert found["summary"] in shown
    assert 'File "/var/task/app.py"' in shown


def test_a_denied_log_group_is_an_error(dlq):
    rig, group = failing()
    rig.logs.denied.add("/aws/lambda/ship")
    with pytest.raises(SluiceError, match="not authorized"):
        dlq(rig, "why", group)


def test_letters_with_a_cause_need_no_logs(dlq):
    rig = InspectorRig()
    rig.fail("Out of stock")
    rig.round()
    assert "Out of stock" in dlq(rig, "why", rig.groups[0].id)
    assert rig.logs.calls == []


def test_a_sampled_group_is_listed_with_its_depth_and_has_no_letters_to_retry(dlq):
    rig, group = failing(sampled=True)
    assert "dlq is only sampled, so its 1 letter is not counted" in dlq(rig, "list")
    with pytest.raises(SluiceError, match="only sampled"):
        dlq(rig, "retry", group)
