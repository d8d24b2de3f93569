import pytest

from sluice.jobs.idempotency import NotRun, run_once
from sluice.ports import CallFailed
from tests.support.fakes import FakeClaims
from tests.support.timeline import Timeline


@pytest.fixture
def claims():
    return FakeClaims(Timeline())


def refuse(*_):
    raise CallFailed("The table is down")


def test_a_key_runs_once(claims):
    runs = []
    assert run_once(claims, "a", 60, lambda: runs.append(1)) is None
    assert run_once(claims, "a", 60, lambda: runs.append(2)) is NotRun.ALREADY_DONE
    assert runs == [1]


def test_a_concurrent_duplicate_does_not_run(claims):
    def duplicate():
        return run_once(claims, "a", 60, pytest.fail)

    assert run_once(claims, "a", 60, duplicate) is NotRun.IN_PROGRESS


def test_after_a_problem_or_an_exception_the_key_can_run_again(claims):
    assert run_once(claims, "a", 60, lambda: "problem", pytest.fail) == "problem"
    with pytest.raises(CallFailed):
        run_once(claims, "a", 60, refuse)
    assert run_once(claims, "a", 60, lambda: None) is None


def test_a_success_stands_if_it_cannot_be_recorded(claims):
    assert run_once(claims, "a", 60, lambda: None, refuse) is None
    assert claims.done == {"a"}
    claims.finish = refuse
    assert run_once(claims, "b", 60, lambda: None) is None
