from sluice_cli.services.dead_letters.retry import RetryResult, plan_retry, run_retry
from sluice_cli.services.progress import Advanced


def test_a_plan_sends_nothing_until_it_is_run(rig, service):
    plan, events = plan_retry(service), []
    assert [route.target for route in plan.routes] == [rig.source_arn]
    assert plan.total == 2
    assert rig.counts == [2]
    assert run_retry(service, plan, 10, events.append) == RetryResult(2, [])
    assert events == [Advanced("Retrying", done, 2) for done in range(3)]
    assert rig.counts == []


def test_a_letter_that_is_collected_after_the_plan_stays(rig, service):
    plan = plan_retry(service)
    rig.redrive("c")
    rig.round()
    assert run_retry(service, plan, 10).retried == 2
    assert rig.counts == [1]


def test_a_failing_target_is_returned_as_a_problem(rig, service):
    result = run_retry(service, plan_retry(service, to="deleted"), 10)
    assert result.retried == 0
    [problem] = result.problems
    assert "Could not find the queue" in problem
    assert rig.counts == [2]
