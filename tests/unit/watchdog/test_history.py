from sluice.ports import Depth
from sluice.watchdog.history import MAX_GAP, History, add_sample
from sluice.watchdog.settings import Thresholds

THRESHOLDS = Thresholds(600, 1800, 1800)


def sampled(*depths):
    """One sample a minute, with the first at 60 seconds."""
    history = History()
    for minute, depth in enumerate(depths, 1):
        history = add_sample(history, depth, 60 * minute, THRESHOLDS)
    return history


def test_each_streak_starts_when_its_condition_first_holds():
    history = sampled(Depth(0, 1), Depth(1, 1), Depth(1, 0), Depth(2, 0))
    assert history.backlog_since == 60
    assert history.waiting_since == 120
    assert history.unconsumed_since == 180


def test_an_empty_queue_or_a_long_gap_starts_the_history_again():
    assert sampled(Depth(5, 0), Depth(0, 0)) == History()
    later = add_sample(sampled(Depth(5, 0)), Depth(5, 0), 61 + MAX_GAP, THRESHOLDS)
    assert later.backlog_since == 61 + MAX_GAP


def test_a_sample_that_arrives_late_is_ignored():
    history = sampled(Depth(5, 0), Depth(5, 0))
    assert add_sample(history, Depth(0, 0), 90, THRESHOLDS) == history


def test_a_window_is_empty_until_the_streak_is_long_enough():
    history = sampled(*[Depth(5, 0)] * 5)
    assert history.window(history.backlog_since, 241) == []
    assert [sample.at for sample in history.window(history.backlog_since, 90)] == [180, 240, 300]
