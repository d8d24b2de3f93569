import pytest

from tests.simulation.days import FAULT_LASTS, HEALTHY, THRESHOLDS, Day, PacedDays

WORDS = {
    "dead": "Nothing is consuming",
    "failing": "is not shrinking",
    "overloaded": "keeps growing",
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_a_healthy_day_sends_no_notice(kind):
    assert [Day(kind, seed).play().titles for seed in range(2)] == [[], []]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", THRESHOLDS)
def test_a_fault_is_reported_in_time_and_resolved_once(kind, seed):
    day = Day(kind, seed).play()
    beginning, end = day.titles
    assert day.notified_at[0] >= day.fault_at
    assert day.minutes_late <= 5
    assert end == f"Resolved: {beginning}"
    assert day.notified_at[1] >= day.fault_at + FAULT_LASTS
    assert WORDS[kind] in beginning


@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize(("rate", "hours"), [("4/h", 6), ("1/h", 12), ("1/5h", 24)])
def test_a_slow_rate_is_not_taken_for_a_stuck_queue(rate, hours, fifo):
    days = PacedDays(rate, 30, fifo=fifo).play(hours)
    assert len(days.processor.delivered) >= 4
    assert days.titles == []


def test_a_few_failed_calls_at_a_slow_rate_are_not_taken_for_a_stuck_queue():
    days = PacedDays("1/h", 30)
    days.processor.api.script(200, 503, 200, 503, 503)
    assert days.play(8).titles == []


def test_a_slow_processor_that_stops_deleting_is_reported_once():
    days = PacedDays("1/h", 30).play(3)
    days.processor.queue.delete = lambda receipts: None
    stopped_at = days.clock.now
    assert days.play(7).titles == ["The backlog of orders is not shrinking"]
    assert days.notified_at[0] - stopped_at <= 4.6 * 3600
