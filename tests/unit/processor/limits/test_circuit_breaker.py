from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.limits import circuit_breaker as rules
from sluice.processor.limits.circuit_breaker import (
    FAILURES_TO_NOTIFY,
    FAILURES_TO_OPEN,
    MAX_PROBE_DELAY,
    CircuitBreaker,
)

# Each call is a job, and whether it succeeds.
CALLS = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from([True, *[False] * 7])), max_size=60
)


def fail(breaker, job, now, **options):
    options = {"made_a_call": True, "is_probe": breaker.is_open} | options
    return rules.after_failure(breaker, job, "cause", now, **options)


def play(calls):
    """Makes each call as early as allowed. Yields the breaker, the time, and the failing run."""
    breaker, now, run = CircuitBreaker(), 1.0, []
    for job, succeeds in calls:
        now = max(now + 0.01, breaker.open_until)
        if succeeds:
            breaker, run = rules.after_success(breaker, now, made_a_call=True, is_probe=True), []
        else:
            breaker, run = fail(breaker, job, now), [*run, job]
        yield breaker, now, run


def opened(jobs="abcde"):
    *_, (breaker, _, _) = play((job, False) for job in jobs)
    return breaker


@given(CALLS)
def test_the_length_of_the_failing_run_decides_its_state(calls):
    for breaker, _, run in play(calls):
        assert breaker.is_open == (len(run) >= FAILURES_TO_OPEN)
        assert rules.is_outage(breaker) == (len(run) >= FAILURES_TO_NOTIFY)


@given(CALLS)
def test_probes_slow_down_and_never_stop(calls):
    last_delay = 0
    for breaker, now, _ in play(calls):
        delay = breaker.open_until - now if breaker.is_open else 0
        if breaker.is_open:
            assert min(2 * last_delay, MAX_PROBE_DELAY) - 1e-6 <= delay <= MAX_PROBE_DELAY + 1e-6
            assert delay > 0
        last_delay = delay


@given(CALLS)
def test_a_job_is_the_only_failing_one_until_another_fails(calls):
    for breaker, _, run in play(calls):
        assert rules.only_failing_job(breaker) == (run[0] if len(set(run)) == 1 else None)


def test_a_call_that_began_before_the_breaker_opened_is_no_probe():
    assert fail(opened(), "f", 100, is_probe=False) == opened()
    assert rules.after_success(opened(), 0.5, made_a_call=True, is_probe=False).is_open


def test_failures_that_may_not_open_it_bring_no_notice_closer():
    breaker = CircuitBreaker()
    for now in range(100):
        breaker = fail(breaker, "a", now, may_open=False)
    assert not breaker.is_open
    assert fail(breaker, "b", 100).is_open
    assert not rules.is_outage(fail(breaker, "b", 100))


def test_a_job_that_made_no_call_cannot_close_it():
    assert rules.after_success(opened(), 100, made_a_call=False, is_probe=True).is_open


def test_a_job_that_has_not_failed_probes_first():
    untried, tried = (rules.next_probe_at(opened(), "a", has_failed=each) for each in (False, True))
    assert untried < tried


def test_only_one_probe_is_in_flight_until_it_ends():
    half_open = rules.start_probe(opened(), ends_by=130)
    assert rules.next_probe_at(half_open, "z", has_failed=False) > 130
    assert rules.next_probe_at(rules.cancel_probe(half_open, 101), "z", has_failed=False) == 101
