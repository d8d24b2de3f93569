import pytest
from attrs import evolve

from sluice.ports import SluiceError
from sluice.processor.limits.turns import AverageCall
from sluice.processor.rates import COST_RATE, NO_LIMIT, RATE
from sluice.processor.status import Capacity
from sluice.processor.uploads import accounting, status
from sluice.processor.uploads.copies import Copies
from sluice.processor.uploads.state import DELIVERED, REPEATED, Feed, Reports
from tests.support.fakes import FakeBucket, FakeStore
from tests.support.stored_uploads import StoredUploads, failure, orders
from tests.support.timeline import Timeline

DAY = 86400


@pytest.fixture
def stored():
    return StoredUploads(Reports(FakeStore()), FakeBucket(), Timeline())


def rows_of(stored, report):
    return status.rows(stored.reports, Copies(stored.archive), report)


def sent(stored, report, count, seconds):
    """Delivers the next rows after so many seconds."""
    stored.clock.sleep(seconds)
    start = len(report.settled)
    return stored.settle(report, dict.fromkeys(range(start, start + count), DELIVERED))


def seconds_left(stored, report, rate="100/s", others=(), **fields):
    capacity = evolve(Capacity(RATE.read(rate), NO_LIMIT, 1, AverageCall()), **fields)
    at = status.finish_time(report, [*others, report], capacity, stored.clock.now)
    return None if at is None else round(at - stored.clock.now)


def test_each_row_comes_in_order_with_what_became_of_it(stored):
    results = {0: DELIVERED, 2: REPEATED, 999: failure("a"), 1000: failure("b"), 2499: DELIVERED}
    report = stored.settle(stored.add("a.csv", orders(2500)), results)
    found = list(rows_of(stored, report))
    assert [(each.index, each.row.number) for each in found] == [(n, n + 2) for n in range(2500)]
    assert {e.row.cells[0]: (e.outcome, e.cause) for e in found if e.outcome != "waiting"} == {
        "A0": ("delivered", ""),
        "A2": ("repeated", ""),
        "A999": ("failed", "a"),
        "A1000": ("failed", "b"),
        "A2499": ("delivered", ""),
    }


def test_the_unsettled_rows_of_a_cancelled_upload_are_cancelled(stored):
    report = stored.settle(stored.add("a.csv", orders(2)), {1: DELIVERED})
    found = rows_of(stored, accounting.cancelled(report, 0))
    assert [each.outcome for each in found] == ["cancelled", "delivered"]


def test_a_whole_file_is_one_row_and_an_unread_file_is_none(stored):
    whole = stored.settle(stored.add("a.pdf", rows=1), {0: failure("no")})
    assert [(each.outcome, each.cause) for each in rows_of(stored, whole)] == [("failed", "no")]
    assert list(rows_of(stored, stored.add("b.csv"))) == []


def test_only_a_few_parts_are_read_ahead(stored):
    report, read, get = stored.add("a.csv", orders(20_000)), [], stored.archive.get
    stored.archive.get = lambda key: read.append(key) or get(key)
    found = rows_of(stored, report)
    next(found)
    found.close()
    assert len(read) == status.PARTS_AHEAD


def test_a_missing_part_is_an_error_unless_the_caller_accepts_it(stored):
    report, errors = stored.add("a.csv", orders(2500)), []
    stored.archive.delete_many([f"uploads/{report.id}/00001.json"])
    with pytest.raises(SluiceError, match="lacks"):
        list(rows_of(stored, report))
    found = status.parts(Copies(stored.archive), report, errors.append)
    assert ([part.first for part in found], len(errors)) == ([0, 2000], 1)


def test_the_finish_time_follows_the_measured_pace(stored):
    report = stored.add("a.csv", orders(1001))
    assert seconds_left(stored, report) is None
    report = sent(stored, sent(stored, report, 1, 0), 100, 300)
    assert seconds_left(stored, report) == 2700
    assert seconds_left(stored, accounting.paused(report)) is None


def test_it_is_never_sooner_than_the_limits_allow(stored):
    report = sent(stored, sent(stored, stored.add("a.csv", orders(1001)), 1, 0), 100, 1)
    assert seconds_left(stored, report, "1/s") == 900
    assert seconds_left(stored, evolve(report, feed=Feed(bundle_size=10)), "1/s") == 90
    assert seconds_left(stored, report, "100/s, 300/day") == 2 * (DAY + DAY // 60)
    assert seconds_left(stored, report, starts_in=60) == 69
    tokens = {"cost_rate": COST_RATE.read("3000/day"), "average_call": AverageCall(cost=10)}
    assert seconds_left(stored, report, **tokens) == 2 * (DAY + DAY // 60)


def test_a_wait_for_a_quota_is_not_taken_for_a_slow_pace(stored):
    report = sent(stored, sent(stored, stored.add("a.csv", orders(1001)), 1, 0), 100, 100)
    stored.clock.sleep(1000)
    assert seconds_left(stored, report, "1/s", starts_in=3600) == 4500
    report = sent(stored, sent(stored, report, 50, 3600), 50, 100)
    assert seconds_left(stored, report, "1/s") == 1600


def test_a_stalled_upload_has_no_finish_time_unless_the_rate_explains_it(stored):
    report = sent(stored, sent(stored, stored.add("a.csv", orders(12)), 1, 0), 1, 1)
    stored.clock.sleep(3000)
    assert seconds_left(stored, report) is None
    assert seconds_left(stored, report, "1/h") == 36_000


def test_on_fifo_an_upload_waits_for_the_earlier_open_ones_of_its_group(stored):
    stored.add("ended.csv", orders(1), group="g", state="cancelled")
    first = stored.add("1.csv", orders(1), group="g", state="paused")
    stored.add("other.csv", orders(1), group="h")
    whole = stored.add("a.pdf", rows=1, group="g")
    second, third = (stored.add(key, orders(1), group="g") for key in ("2.csv", "3.csv"))
    standard = [stored.add(key, orders(1)) for key in ("4.csv", "5.csv")]
    uploads = status.open_uploads(stored.reports, stored.clock.now)
    assert status.holds(second, uploads) == status.Holds((first,), (third,))
    assert status.holds(whole, uploads) == status.Holds((first,))
    assert status.holds(standard[1], uploads) == status.Holds()


def test_a_held_upload_finishes_after_those_ahead_of_it(stored):
    first, second = (stored.add(key, orders(101), group="g") for key in ("1.csv", "2.csv"))
    first = sent(stored, sent(stored, first, 1, 0), 50, 100)
    assert seconds_left(stored, second, others=[first]) == 2 * (50 + 101)
    assert seconds_left(stored, second, others=[accounting.paused(first)]) is None


def test_the_time_to_clear_minds_bundles_and_fifo_and_leaves_out_what_a_pause_holds(stored):
    def seconds(*uploads):
        capacity = Capacity(RATE.read("100/s"), NO_LIMIT, 5, AverageCall(seconds=1))
        return status.seconds_to_clear(0, uploads, capacity)

    first, second = (stored.add(key, orders(100), group="g") for key in ("1.csv", "2.csv"))
    assert seconds(evolve(first, group="")) == 20
    assert seconds(evolve(first, group="", feed=Feed(bundle_size=10))) == 2
    assert seconds(first, second) == 200
    assert seconds(accounting.paused(first), second) == 0
