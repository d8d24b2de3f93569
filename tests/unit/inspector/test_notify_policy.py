import pytest

from sluice.inspector.notify_policy import due_groups
from sluice.inspector.settings import Settings
from sluice.inspector.state import UNSENDABLE, Notified
from tests.support.letter_samples import group

SETTINGS = Settings(max_retries=3, remind_after=1000)


@pytest.mark.parametrize(
    ("by_retries", "last", "now", "is_due"),
    [
        pytest.param({0: 1}, None, 0, True, id="new"),
        pytest.param({0: 19}, Notified(0, 2), 999, False, id="grown a little"),
        pytest.param({0: 20}, Notified(0, 2), 1, True, id="grown tenfold"),
        pytest.param({0: 2}, Notified(0, 2), 1000, True, id="reminder"),
        pytest.param({3: 2}, Notified(0, 2), 1, True, id="out of retries"),
        pytest.param({3: 2}, Notified(0, 2, True), 1, False, id="still out of retries"),
        pytest.param({UNSENDABLE: 2}, Notified(0, 2), 1, False, id="unsendable"),
        pytest.param({}, None, 0, False, id="discarded"),
    ],
)
def test_when_a_group_is_due(by_retries, last, now, is_due):
    assert bool(due_groups([group(by_retries, notified=last)], SETTINGS, now)) == is_due


def test_a_group_that_was_emptied_by_retries_is_due_once_and_gets_no_reminder():
    [marked] = due_groups([group({}, retried=5)], SETTINGS, 0)
    assert due_groups([marked], SETTINGS, 5000) == []


def test_a_sampled_group_grows_with_the_depth_of_its_queue():
    [marked] = due_groups([group({0: 100})], SETTINGS, 7, queue_depth=500)
    assert marked.notified == Notified(7, 500)
    assert not due_groups([marked], SETTINGS, 8, queue_depth=4999)
    assert due_groups([marked], SETTINGS, 8, queue_depth=5000)
