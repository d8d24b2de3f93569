import json
from threading import Barrier

from attrs import evolve

from sluice.aws.calls import in_parallel
from sluice.inspector import collect
from sluice.inspector.run import run
from sluice.letters import as_attribute, overflow_text
from sluice.ports import Attribute, CallFailed, Message, Outgoing
from tests.support.inspector_rig import InspectorRig, refusing
from tests.support.letter_samples import archived_bodies, label
from tests.support.processor_rig import ProcessorRig


def test_a_letter_is_archived_whole():
    rig = InspectorRig(fifo=True)
    rig.redrive("é", {"b": Attribute("Binary.x", b"\xff")}, group="a")
    rig.round()
    [stored] = map(json.loads, rig.archive.objects.values())
    assert stored["format"] == 1
    assert stored["body"] == "é"
    assert rig.dlq.messages == {}
    assert stored["attributes"] == {"b": {"type": "Binary.x", "base64": "/w=="}}
    assert stored["system"]["DeadLetterQueueSourceArn"] == rig.source_arn


def test_an_archive_that_keeps_failing_is_one_incident():
    rig = InspectorRig()
    rig.fail("A")
    for _ in range(10):
        rig.round(refusing("put_many"))
    assert len(rig.notices) == 1
    assert len(rig.dlq.messages) == 1


def pointing_at_large_letters(count):
    rig = InspectorRig()
    for number in range(count):
        whole, key = Message("id", "", "я" * 500, 0), f"overflow/{number}.json"
        pointer = label(message_id=str(number), stored_at=f"s3://archive/{key}")
        rig.dlq.put(rig.archive.put(key, overflow_text(whole, pointer)), as_attribute(pointer))
    return rig


def test_small_letters_that_stand_for_large_ones_are_archived_a_few_at_a_time(monkeypatch):
    def watching(name, call):
        result = call()
        if name == "put_many":
            archived.append(len(archived_bodies(rig)))
        return result

    monkeypatch.setattr(collect, "CHUNK_BYTES", 3500)
    rig, archived = pointing_at_large_letters(10), []
    rig.round(watching)
    assert archived == [3, 6, 9, 10]
    assert len(rig.archive.objects) == 10


def test_letters_for_which_time_runs_out_are_put_back(monkeypatch):
    def slowly(name, call):
        rig.clock.sleep(80 * (name == "put_many"))
        return call()

    monkeypatch.setattr(collect, "CHUNK_BYTES", 3500)
    rig = pointing_at_large_letters(10)
    rig.round(slowly)
    assert rig.counts == [6]
    assert rig.dlq.depth().visible == 4


def test_a_queue_that_is_purged_while_it_is_collected_is_no_incident():
    def purging(name, call):
        if name == "delete":
            rig.dlq.messages.clear()
            raise CallFailed("The message is gone", "ReceiptHandleIsInvalid")
        return call()

    rig = InspectorRig()
    rig.fail("A")
    assert rig.round(purging).unreadable == {}
    assert rig.counts == [1]


def test_one_failure_that_the_processor_sent_twice_counts_once():
    processor = ProcessorRig()
    processor.send("not JSON")
    processor.play()
    rig, [letter] = InspectorRig(processor=processor), processor.letters
    rig.round()
    rig.dlq.send_many([Outgoing(letter.body, letter.attributes)])
    rig.round()
    assert rig.counts == [1]
    assert rig.dlq.messages == {}


def test_the_groups_of_a_batch_are_written_side_by_side():
    rig, together = InspectorRig(), Barrier(3)

    def around(name, call):
        if name == "commit" and len(rig.dlq.messages) == 9:
            together.wait(timeout=30)
        return call()

    rig.fail(*["First", "Second", "Third"] * 3)
    run(evolve(rig.ports(around), parallel=in_parallel), rig.clock.now + 300)
    assert rig.counts == [3, 3, 3]
