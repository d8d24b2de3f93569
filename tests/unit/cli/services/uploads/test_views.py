import pytest
from attrs import evolve

from sluice.ports import CallFailed
from sluice.processor.state import change_limits
from sluice.processor.uploads.state import DELIVERED
from sluice_cli.services.uploads.service import UploadService
from sluice_cli.services.uploads.views import list_uploads, show_upload
from tests.support.processor_rig import ProcessorRig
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


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        pytest.param([300], {"rate": "10/s"}, id="a slow API"),
        pytest.param([200, 60], {"rate": "20/min"}, id="another upload ends first"),
        pytest.param([100, 60], {"rate": "20/min", "fifo": True}, id="in order"),
        pytest.param([130], {"rate": "10/min, 40/h"}, id="a quota is partly used"),
        pytest.param([70, 70], {"rate": "10/min, 40/h"}, id="a quota is shared"),
    ],
)
def test_the_finish_time_is_near_the_real_one(rows, settings):
    rig = ProcessorRig(payload="rows", **settings)
    rig.api.answer = lambda _: rig.clock.sleep(2) or 200
    service = UploadService(
        rig.reports, rig.archive, rig.queue, rig.store, rig.parameters, 1, clock=rig.clock
    )
    for number, count in enumerate(rows):
        event = rig.upload(f"{number}.csv", orders(count).encode())
        rig.send(event, group="uploads" if "fifo" in settings else None)
    start, estimates = rig.clock.now, []

    def look():
        estimates.extend(show_upload(service, each).finishes_at for each in service.newest_first())

    rig.clock.spawn(start + 200, look)
    rig.play()
    real = max(each.ended_at for each in service.newest_first())
    assert max(estimates) - start == pytest.approx(real - start, rel=0.1)
