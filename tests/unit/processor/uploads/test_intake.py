import json

import pytest

from sluice.processor.payload import Inbox, tasks_in
from sluice.processor.state import FileProgress, JobState
from sluice.processor.uploads import accounting, copies, intake
from tests.support.processor_rig import ProcessorRig
from tests.support.rig import Killed
from tests.support.samples import BUCKET
from tests.support.upload_rig import BATCHES, UploadRig


def test_each_row_is_a_job_and_a_bad_one_is_dead_lettered_alone():
    rig = ProcessorRig(payload="rows", fifo=True)
    rig.send(rig.upload("a.csv", b"n,m\n1,x\n1,x\n2,x,extra\n3,x\n"), group="uploads")
    rig.send(rig.upload("b.jsonl", b'{"n": "4"}\n{"n":\x01\n{"n": "5"}'), group="uploads")
    rig.play()
    assert [job["n"] for job in rig.delivered] == ["1", "1", "3", "4", "5"]
    assert [call.headers["X-Sluice-Row"] for call in rig.api.calls] == ["2", "3", "5", "1", "3"]
    assert rig.letters[0].body == "2,x,extra"
    assert f"row 4 of s3://{BUCKET}/a.csv" in rig.causes[0]["detail"]
    stored = [text for key, text in rig.archive.objects.items() if not key.startswith("uploads/")]
    assert [json.loads(each)["body"] for each in stored] == ['{"n":\x01']
    counts = [(each.delivered, each.failed) for each in map(rig.report, ["a.csv", "b.jsonl"])]
    assert counts == [(3, 1), (2, 1)]


def test_a_file_with_a_late_fault_sends_none_of_its_rows():
    rig = ProcessorRig(payload="rows")
    rig.send(rig.upload("a.csv", b"name\n" + b"a\n" * 2000 + "Zoë\n".encode("cp1252")))
    rig.play()
    assert rig.api.calls == []
    assert "Line 2002 is not utf-8 text. Save it as CSV UTF-8" in rig.causes[0]["detail"]


@pytest.mark.parametrize("after", [False, True])
def test_a_file_survives_a_kill_at_any_call(after, monkeypatch):
    monkeypatch.setattr(copies, "PART_ROWS", 3)
    for number in range(1, 25):
        rig = ProcessorRig(payload="rows")
        rig.kill_once_at(number, after=after)
        rig.send(rig.upload("a.jsonl", "\n".join("012345678").encode()))
        rig.play()
        assert sorted(rig.delivered) == list(range(9))
        assert (rig.report().state, rig.report().delivered) == ("finished", 9)


def test_a_file_that_outlasts_an_invocation_carries_on_in_the_next(monkeypatch):
    def slowly(name, call):
        rig.clock.sleep(20 * (name == "put_many"))
        return call()

    monkeypatch.setattr(copies, "PART_ROWS", 2)
    rig = ProcessorRig(payload="rows", fifo=True, max_attempts="1")
    rig.around = lambda: slowly
    rig.send(rig.upload("a.jsonl", "\n".join(map(str, range(100))).encode()), group="uploads")
    rig.play()
    assert rig.delivered == list(range(100))
    assert rig.queue.history[0].receives == 4


def test_a_refused_file_has_a_report_and_is_sent_once_its_letter_is_retried():
    rig = UploadRig()
    rig.send(rig.upload("a", "name,n\nZoë,1\n".encode("cp1252")))
    rig.play()
    assert rig.counts("a") == ("refused", 0, 0, 0, 0)
    assert "Line 2 is not utf-8 text" in rig.report().reason
    rig.clock.sleep(100 * 86400)
    rig.parameters.texts["encoding"] = "windows-1252"
    rig.retry(rig.letters[0])
    rig.play()
    assert rig.counts("a") == ("finished", 1, 0, 0, 0)
    assert rig.delivered == [{"name": "Zoë", "n": "1"}]
    assert len(list(rig.reports.newest_first())) == 1


def test_a_file_that_always_kills_the_function_is_refused():
    def around(name, call):
        if name == "chunks" or killed:
            killed.append(name)
            raise Killed
        return call()

    rig, killed = UploadRig(), []
    rig.around = lambda: killed.clear() or around
    rig.give("a", 5)
    rig.play(instances=1)
    assert rig.kills == intake.MAX_TRIES
    assert rig.report().state == "refused"
    assert intake.TOO_SLOW in rig.causes[0]["detail"]


def test_a_copy_starts_again_if_the_settings_change_halfway(monkeypatch):
    def slowly(name, call):
        rig.clock.sleep(28 * (name == "put_many" and "encoding" not in rig.parameters.texts))
        return call()

    monkeypatch.setattr(copies, "PART_ROWS", 2)
    rig = UploadRig()
    rig.around = lambda: slowly
    rig.send(rig.upload("a", ("name,n\n" + "é,1\n" * 40).encode()))
    rig.invoke()
    assert 0 < rig.report().copy.rows < 40
    rig.parameters.texts["encoding"] = "latin-1"
    rig.play()
    assert rig.delivered == [{"name": "Ã©", "n": "1"}] * 40


@pytest.mark.parametrize("settings", [{}, BATCHES])
def test_large_rows_make_short_parts_and_all_arrive(settings, monkeypatch):
    monkeypatch.setattr(copies, "PART_CHARACTERS", 300)
    rig = UploadRig(**settings)
    lines = "".join(f"a,{n},{'x' * (n % 7) * 30}\n" for n in range(80))
    rig.send(rig.upload("a", f"name,n,note\n{lines}".encode()))
    rig.play()
    assert rig.report().copy.parts > 15
    assert sorted(rig.sent("a")) == list(range(80))


def test_rows_that_an_earlier_release_had_queued_are_not_queued_again():
    rig = UploadRig()
    event = rig.upload("a", b"name,n\na,0\na,1\na,2\n")
    rig.send(event)
    [task] = tasks_in(rig.queue.receive(wait=0, visibility_timeout=0)[0], Inbox())
    JobState(rig.store, rig.clock).save(task.job.key, FileProgress(last_row=3))
    rig.play()
    assert rig.sent("a") == [2]
    assert rig.counts("a") == ("finished", 1, 0, 0, 0)
    assert rig.report().reason == accounting.NOT_COUNTED


def test_a_file_is_not_refused_because_its_neighbours_use_up_the_time():
    def slowly(name, call):
        rig.clock.sleep(275 * (name == "put_many"))
        return call()

    rig = UploadRig()
    rig.around = lambda: slowly
    for name in range(20):
        rig.give(f"f{name}", 1)
    rig.play(instances=1)
    assert [each.state for each in rig.reports.newest_first()] == ["finished"] * 20


def test_the_report_of_a_file_with_one_line_says_why_it_has_no_rows():
    rig = UploadRig()
    rig.send(rig.upload("a", b"apple,pear\n"))
    rig.play()
    assert (rig.report().state, rig.report().reason) == ("finished", accounting.NO_ROWS)
