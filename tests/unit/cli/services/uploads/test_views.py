import pytest
from attrs import evolve

from sluice.ports import CallFailed
from sluice.processor.state import change_limits
from sluice.processor.uploads.state import DELIVERED
from sluice_cli.services.uploads.views import list_uploads, show_upload
from tests.support.stored_uploads import failure, orders


@pytest.fixture
def moving(service, stored):
    """An upload with 10 rows left, at a row a second."""
    report = stored.settle(stored.add("a.csv", orders(21)), {0: DELIVERED})
    service.clock.sleep(10)
    return stored.settle(report, dict.fromkeys(range(1, 11), DELIVERED))


def test_the_list_has_the_newest_first_with_a_limit_and_filters(service, stored):
    a, b, c = stored.add("a", state="paused"), stored.add("b"), stored.add("a")
    assert list_uploads(service, 2).uploads == [c, b]
    assert [list_uploads(service, limit).has_more for limit in (2, 3)] == [True, False]
    assert list_uploads(service, 1, "paused").uploads == [a]
    assert list_uploads(service, 9, key="a").uploads == [c, a]


def test_show_reads_neither_the_copy_nor_the_results(service, stored, moving):
    report = stored.settle(moving, {11: failure("Too old"), 12: failure(), 13: failure()})
    service.archive.objects.clear()
    items = service.reports._index.items
    for key in [key for key in items if key.startswith("rows#")]:
        del items[key]
    causes = [(cause.rows, cause.example) for cause in show_upload(service, report).causes]
    assert causes == [(2, "HTTP 422: no such customer"), (1, "Too old")]


def test_a_cause_whose_rows_were_all_delivered_later_is_not_shown(service, stored, moving):
    report = stored.settle(stored.settle(moving, {11: failure()}), {11: DELIVERED})
    assert show_upload(service, report).causes == []


@pytest.mark.parametrize("setting", [{"paused": "true"}, {"rate": "fast"}])
def test_a_stopped_processor_gives_no_finish_time(service, moving, setting):
    assert show_upload(service, moving).finishes_at == service.clock.now + 10
    service.parameters.texts |= setting
    view = show_upload(service, moving)
    assert view.finishes_at is None
    assert view.processor.is_paused_by_setting == ("paused" in setting)
    assert view.processor.bad_settings == (["rate"] if "rate" in setting else [])


def test_an_open_breaker_gives_no_finish_time(service, moving):
    opened = {"is_open": True, "failures": 12, "cause": "HTTP 503"}
    change_limits(service.store, lambda old: evolve(old, breaker=evolve(old.breaker, **opened)))
    view = show_upload(service, moving)
    assert (view.processor.status.outage, view.finishes_at) == ("HTTP 503", None)


def test_settings_that_may_not_be_read_do_not_hide_the_report(service, moving):
    def refuse(_):
        raise CallFailed("Access denied")

    service.parameters.read, notes = refuse, []
    assert show_upload(service, moving, notes.append).report.delivered == 11
    assert [note.text for note in notes] == ["The finish time is not known. Access denied"]
