from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.limits.concurrency import (
    JOINS_LINE_AFTER,
    LEASE_MARGIN,
    PLACE_LASTS,
    Slots,
    acquire,
    is_available,
    release,
    wait,
)

TIMEOUT = 30
STEPS = st.lists(st.tuples(st.sampled_from("abcde"), st.booleans(), st.floats(0, 20)), max_size=40)


def play(limit, steps):
    """Yields the slots, the time, and when the call of each instance that has one must end."""
    slots, now, calls = Slots(), 0.0, {}
    for instance, leaves, gap in steps:
        now += gap
        if leaves:
            slots = release(slots, instance, now)
            calls.pop(instance, None)
        elif is_available(slots, instance, limit, now):
            slots = acquire(slots, instance, now + TIMEOUT, now)
            calls[instance] = now + TIMEOUT
        yield slots, now, calls


@given(st.integers(1, 4), STEPS)
def test_no_more_calls_than_the_limit_are_in_flight(limit, steps):
    for slots, now, calls in play(limit, steps):
        assert sum(end >= now for end in calls.values()) <= limit
        assert len(slots.leases) <= limit


@given(st.integers(1, 4), STEPS)
def test_a_slot_is_refused_only_while_others_hold_them_all(limit, steps):
    for slots, now, calls in play(limit, steps):
        holders = {name for name, end in calls.items() if end + LEASE_MARGIN > now}
        assert is_available(slots, "new", limit, now) == (len(holders) < limit)
        assert all(is_available(slots, name, limit, now) for name in holders)


@given(st.integers(1, 4), STEPS)
def test_the_slots_of_killed_instances_expire(limit, steps):
    for slots, now, _ in play(limit, steps):
        assert is_available(slots, "new", 1, now + TIMEOUT + LEASE_MARGIN)


def test_instances_that_have_waited_long_get_free_slots_in_their_order():
    now, slots = JOINS_LINE_AFTER, acquire(Slots(), "holder", TIMEOUT, 0)
    assert wait(slots, "a", 1, now) == slots
    slots = wait(wait(slots, "a", 0, now), "b", 0, now)
    assert is_available(slots, "holder", 1, now)
    slots = release(wait(slots, "a", 0, now := now + 30), "holder", now)
    assert [is_available(slots, name, 1, now) for name in ("a", "b", "new")] == [True, False, False]
    assert is_available(release(slots, "a", now), "b", 1, now)
    assert is_available(slots, "new", 1, now + PLACE_LASTS)
