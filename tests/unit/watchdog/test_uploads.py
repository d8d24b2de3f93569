import pytest
from attrs import evolve

from sluice.ports import Depth, Upload
from sluice.processor.uploads import accounting
from sluice.processor.uploads.state import Copy, Feed, Reports, UploadReport
from sluice.watchdog.own_queue import open_uploads
from tests.support.fakes import FakeStore
from tests.support.fleet_rig import FleetRig
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import queue_arn

STALLED, RESOLVED = "Uploads have stalled", "Resolved: Uploads have stalled"


class Rig(FleetRig):
    def __init__(self):
        super().__init__(dead_after="off", stuck_after="off")
        self.table, self.reads = FakeStore(), 0
        self.job_queue, self.open_uploads = queue_arn("orders"), self._open_uploads

    def upload(self, key="orders.csv", **fields):
        now, order = self.clock.now, str(len(self.table.items))
        report = UploadReport(order, Upload("inbox", key), now, rows=2000, copy=Copy(), order=order)
        report = evolve(report, feed=Feed(queued_at=now), **fields)
        return self.change(report, lambda old: old)

    def change(self, report, change):
        return Reports(self.table).update(report, lambda old: (change(old), {}))

    def play(self, minutes, depth=0):
        self.depth = Depth(depth, 0)
        for _ in range(minutes):
            self.watch()
            self.clock.sleep(60)

    def _open_uploads(self):
        self.reads += 1
        return open_uploads(self.table)


def test_one_warning_follows_ten_minutes_of_an_empty_queue():
    rig = Rig()
    rig.upload()
    rig.play(30, depth=5)
    rig.play(10)
    assert rig.titles == []
    rig.play(60)
    [(_, text, labels)] = rig.topic.published
    assert labels["severity"] == "warning"
    assert "s3://inbox/orders.csv has 2,000 rows waiting." in text
    assert "sluice upload resume 0 --stack test --region us-east-1" in text
    assert "sluice upload cancel 0 --stack test --region us-east-1" in text


def test_it_is_resolved_by_the_last_upload_and_not_by_other_jobs():
    rig = Rig()
    first, second = rig.upload("a.csv"), rig.upload("b.csv")
    for depth in (0, 3, 0, 3):
        rig.play(20, depth)
    rig.change(first, lambda old: accounting.cancelled(old, rig.clock.now))
    rig.play(20)
    assert rig.titles == [STALLED]
    rig.change(second, lambda old: evolve(old, feed=Feed(queued_at=rig.clock.now)))
    rig.play(5, depth=3)
    assert rig.titles == [STALLED, RESOLVED]


@pytest.mark.parametrize("field", ["queued_at", "tried_at"])
def test_an_upload_that_moves_between_samples_has_not_stalled(field):
    rig = Rig()
    report = rig.upload()
    for _ in range(5):
        rig.play(9)
        rig.change(report, lambda old: evolve(old, feed=Feed(**{field: rig.clock.now})))
    assert rig.titles == []


@pytest.mark.parametrize("first", [{"state": "paused"}, {"rows": None}], ids=str)
def test_a_paused_unread_or_held_upload_has_not_stalled(first):
    rig = Rig()
    rig.upload("first.csv", group="g", **first)
    rig.upload("held.csv", group="g")
    rig.play(30)
    assert rig.titles == []
    rig.upload("other.csv", group="h")
    rig.play(15)
    [(_, text, _)] = rig.topic.published
    assert [name for name in ("first.csv", "held.csv", "other.csv") if name in text] == [
        "other.csv"
    ]


def test_a_key_cannot_add_a_line():
    rig = Rig()
    rig.upload("a\nb.csv")
    rig.play(15)
    assert r"s3://inbox/a\nb.csv has" in rig.topic.published[0][1]


def test_a_wait_for_a_quota_is_no_stall_but_a_purge_is_until_a_resume():
    processor, rig = ProcessorRig(payload="rows", rate="100/s, 5/day"), Rig()
    rig.table = processor.upload_table

    def watch(minutes):
        for _ in range(minutes):
            processor.play(60)
            processor.clock.sleep(max(rig.clock.now - processor.clock.now, 0))
            rig.clock.now = processor.clock.now
            rig.play(1, len(processor.queue.messages))

    processor.send(processor.upload("a.csv", b"id\n" + b"1\n" * 9))
    watch(30)
    assert (len(processor.delivered), rig.titles) == (5, [])
    processor.queue.messages.clear()
    watch(20)
    assert rig.titles == [STALLED]
    processor.resume()
    watch(6)
    assert rig.titles == [STALLED, RESOLVED]
    processor.play()
    assert processor.report().delivered == len(processor.delivered) == 9


def test_an_idle_stack_reads_the_uploads_every_five_minutes_and_writes_nothing():
    rig = Rig()
    rig.play(60)
    assert (rig.reads, rig.store.items) == (12, {})
