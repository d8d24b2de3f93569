from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.limits import pause as rules
from sluice.processor.limits.pause import Pause

THROTTLES = st.lists(
    st.tuples(st.sampled_from("ab"), st.floats(0, 100), st.floats(0, 5000)), min_size=1, max_size=10
)


def play(throttles):
    pause, now, ends = Pause(), 1.0, []
    for job, gap, wait in throttles:
        now += gap
        pause = rules.after_throttle(pause, job, "cause", wait, now)
        ends.append(now + wait)
    return pause, now, ends


@given(THROTTLES)
def test_neither_a_shorter_pause_nor_a_success_ends_a_pause(throttles):
    pause, now, ends = play(throttles)
    assert pause.until == max(ends)
    assert rules.after_success(pause, now + 1).until == max(ends)


@given(THROTTLES)
def test_a_limit_is_per_job_only_after_another_job_has_succeeded(throttles):
    pause, now, _ = play(throttles)
    job = throttles[-1][0]
    assert not rules.is_per_job_limit(pause, job, 100, 1000, now)
    assert rules.is_per_job_limit(rules.after_success(pause, now + 1), job, 1, 1, now + 2)


@given(THROTTLES)
def test_resume_ends_every_wait(throttles):
    pause, now, ends = play(throttles)
    assert rules.next_call_of_throttled_job(pause, now, ends[-1]) > max(ends)
    resumed = rules.resume(pause, now)
    assert resumed.until <= now
    assert rules.next_call_of_throttled_job(resumed, now, ends[-1]) <= now
