from hypothesis import given
from hypothesis import strategies as st

from sluice import records
from sluice.inspector import grouping, trend
from sluice.inspector.state import Group
from sluice.inspector.trend import HOUR
from tests.support.letter_samples import group

times = st.integers(0, 60 * HOUR)


@given(st.lists(st.lists(times, max_size=5), max_size=10), st.integers(0, 30 * HOUR))
def test_letters_are_counted_in_their_hour_in_whatever_order_they_come(batches, later):
    found = group({})
    for batch in batches:
        found = records.loads(records.dumps(grouping.with_letters(found, [], batch)), Group)
    sent = [at for batch in batches for at in batch]
    hours = trend.last_day([found], found.last_seen + later)
    assert len(hours) == 24 >= len(found.by_hour)
    assert [n for _, n in hours] == [sum(0 <= at - h < HOUR for at in sent) for h, _ in hours]


def test_one_burst_stores_one_number_and_removing_letters_does_not_change_it():
    found = grouping.with_letters(group({}), [0, 0], [99 * HOUR, 99 * HOUR + 5])
    assert grouping.without_letters(found, [0], retried=True).by_hour == (2,)
