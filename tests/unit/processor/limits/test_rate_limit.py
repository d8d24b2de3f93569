from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.limits.rate_limit import RateLimiter, at_rate, next_turn, reserve

RATES, BURSTS = st.floats(0.01, 100), st.integers(1, 10)
GAPS = st.lists(st.floats(0, 50), min_size=1, max_size=30)


def turns_for(rate, burst, gaps):
    """Returns when each caller asked, and the turn that it got."""
    limiter, now, found = RateLimiter(), 1000.0, []
    for gap in gaps:
        now += gap
        limiter = at_rate(limiter, rate, now)
        found.append((now, turn := next_turn(limiter, burst, now)))
        limiter = reserve(limiter, turn)
    return found


@given(RATES, BURSTS, GAPS)
def test_no_window_holds_more_than_the_burst_and_the_rate_allow(rate, burst, gaps):
    turns = [turn for _, turn in turns_for(rate, burst, gaps)]
    assert turns == sorted(turns)
    for (first, start), (last, end) in combinations(enumerate(turns), 2):
        assert last - first + 1 <= burst + (end - start) * rate + 1e-6


@given(RATES, BURSTS, GAPS)
def test_a_caller_waits_only_if_an_earlier_turn_would_break_the_limit(rate, burst, gaps):
    earlier = []
    for now, turn in turns_for(rate, burst, gaps):
        allowed = [at + (len(earlier) - n - burst + 1) / rate for n, at in enumerate(earlier)]
        assert turn == pytest.approx(max([now, *allowed]), abs=1e-6)
        earlier.append(turn)


@given(RATES, RATES, st.integers(1, 20))
def test_a_new_rate_applies_to_the_calls_that_are_already_reserved(old, new, calls):
    limiter = at_rate(RateLimiter(), old, 0)
    for _ in range(calls):
        limiter = reserve(limiter, next_turn(limiter, 1, 0))
    assert next_turn(at_rate(limiter, new, 0), 1, 0) == pytest.approx(calls / new)
