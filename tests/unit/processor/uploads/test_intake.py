import json

import pytest

from sluice.processor.uploads import copies
from tests.support.processor_rig import ProcessorRig
from tests.support.samples import BUCKET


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
