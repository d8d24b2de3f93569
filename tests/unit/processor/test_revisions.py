"""A record that comes again under a chosen key, with other content."""

import pytest

from tests.support.processor_rig import ProcessorRig


def order(quantity):
    return {"Order ID": "7", "Quantity": quantity}


def play(rig, *jobs):
    for job in jobs:
        rig.send(job)
        rig.play()
    assert not rig.queue.messages
    return [call.data["Quantity"] for call in rig.api.accepted()]


def keys(rig):
    return [call.headers["Idempotency-Key"] for call in rig.api.calls]


def test_by_default_a_change_is_not_sent_but_counted_and_reported_once():
    rig = ProcessorRig(idempotency_key="Order ID")
    assert play(rig, order(1), order(2), order(3)) == [1]
    assert rig.metrics.count(("ChangedNotSent", 1)) == 2
    [(subject, text, labels)] = rig.topic.published
    assert subject == "[test] Changed records are being dropped as repeats"
    assert "`send_changed`" in text
    assert labels["severity"] == "warning"


@pytest.mark.parametrize("send_changed", ["false", "true"])
def test_other_spacing_or_order_is_no_change(send_changed):
    rig = ProcessorRig(idempotency_key="Order ID", send_changed=send_changed)
    assert play(rig, order(1), '{ "Quantity":1, "Order ID":"7" }') == [1]
    assert rig.subjects == []


def test_with_send_changed_each_change_goes_once_under_a_key_of_its_own():
    rig = ProcessorRig(idempotency_key="Order ID", send_changed="true")
    assert play(rig, *map(order, [1, 2, 2, 1, 2])) == [1, 2, 1, 2]
    assert keys(rig)[0] == "7"
    assert len(set(keys(rig))) == 4


def test_a_record_that_was_dropped_is_sent_once_the_setting_is_on():
    rig = ProcessorRig(idempotency_key="Order ID")
    play(rig, order(1), order(2))
    rig.parameters.texts["send_changed"] = "true"
    assert play(rig, order(2)) == [1, 2]


@pytest.mark.parametrize("after", [False, True])
def test_a_kill_at_any_call_loses_no_change_and_undoes_none(after):
    for number in range(1, 16):
        rig = ProcessorRig(idempotency_key="Order ID", send_changed="true")
        play(rig, order(1))
        rig.kill_once_at(number, after=after)
        assert set(play(rig, order(2))) == {1, 2}
        assert len(set(keys(rig))) == 2
    assert not rig.kills


def test_a_message_that_sqs_delivers_again_does_not_undo_a_later_change():
    rig = ProcessorRig(idempotency_key="Order ID", send_changed="true")
    rig.send(order(1))
    delete, rig.queue.delete = rig.queue.delete, lambda receipts: None
    rig.invoke()
    rig.queue.delete = delete
    assert play(rig, order(2)) == [1, 2]


def test_a_changed_record_can_be_the_probe_that_ends_an_outage():
    rig = ProcessorRig(idempotency_key="id", send_changed="true")
    rig.send(*({"id": number, "Quantity": 1} for number in range(8)))
    rig.play()
    up_at = rig.clock.now + 600
    rig.api.answer = lambda call: 503 if call.at < up_at else 200
    rig.send(*({"id": number, "Quantity": 2} for number in range(8)))
    rig.play(3600)
    assert [job["Quantity"] for job in rig.delivered] == [1] * 8 + [2] * 8


def test_a_change_is_sent_after_the_plain_key_has_been_forgotten_and_used_again():
    rig = ProcessorRig(idempotency_key="Order ID", send_changed="true")
    for days, quantity in [(0, 1), (10, 2), (6, 1), (1, 2)]:
        rig.clock.sleep(days * 86400)
        sent = play(rig, order(quantity))
    assert sent == [1, 2, 1, 2]
