import pytest
from attrs import evolve

from tests.support.fake_logs import python_error
from tests.support.inspector_rig import InspectorRig


def failing(*log_groups, sampled=False):
    rig = InspectorRig(sampled=sampled)
    rig.scope = evolve(rig.scope, log_groups=log_groups)
    rig.redrive("{}")
    consumer = rig.logs.add_consumer(rig.source_arn, "ship")
    error = python_error("KeyError: 'sku' for ann@example.com")
    rig.logs.invocation(consumer, rig.clock.now + 1, f"Got {rig.dlq.history[0].id}", error)
    return rig


@pytest.mark.parametrize("sampled", [False, True])
def test_a_digest_quotes_the_logs_that_the_stack_may_read(sampled):
    rig = failing("/aws/lambda/sh*", sampled=sampled)
    rig.round()
    [line] = [line for line in rig.notices[0].splitlines() if "Logs:" in line]
    assert line.startswith("  Logs:   KeyError: 'sku'")
    assert "Found by message id" in line
    assert "example.com" not in line
    calls = len(rig.logs.calls)
    rig.round()
    assert len(rig.logs.calls) == calls


@pytest.mark.parametrize(("log_groups", "calls"), [((), 0), (("/aws/lambda/other",), 1)])
def test_no_other_log_is_read_and_the_digest_names_the_command(log_groups, calls):
    rig = failing(*log_groups)
    rig.round()
    assert len(rig.logs.calls) == calls
    assert f"sluice dlq why {rig.groups[0].id}" in rig.notices[0]


def test_logs_that_are_denied_or_slow_do_not_hold_up_the_digest():
    rig = failing("*")
    rig.logs.denied.add("/aws/lambda/ship")
    rig.logs.clock, rig.logs.latency = rig.clock, 3
    for job in "abcdefghi":
        rig.redrive(f'{{"job": "{job}"}}')
    began = rig.clock.now
    rig.round(after=0)
    assert rig.titles == ["10 dead letters from orders"]
    assert rig.clock.now - began < 30
