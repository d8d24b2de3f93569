"""Letters that are deep, huge or malformed. None may be lost, or block another."""

import json

import pytest

from sluice.inspector import envelopes, grouping
from sluice.letters import LABEL, as_attribute
from sluice.ports import CallFailed, SluiceError
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import SCHEDULED, archived_bodies, label, nested
from tests.support.samples import destination_letter, texts

HALF_A_PAIR = "\ud83d"
ODD = {
    "a deep field": (f'{{"detail-type": {nested(960)}}}', {}),
    "a deep notification": (json.dumps({"Type": "Notification", "Message": nested(960)}), {}),
    "unclosed": ("[" * 5000, {}),
    "a huge integer": (destination_letter("A", "9" * 5000), {}),
    "a huge float": (destination_letter("A", "1e999"), {}),
    "a surrogate in a cause": (destination_letter(HALF_A_PAIR), {}),
    "a surrogate in a name": (json.dumps({HALF_A_PAIR: HALF_A_PAIR}), {}),
    "a surrogate in a payload": (json.dumps({"Payload": HALF_A_PAIR}), SCHEDULED),
    "a deep label": ("x", texts(**{LABEL: nested(960)})),
    "a long sequence": ("x", as_attribute(label(sequence="9" * 5000))),
    "a surrogate in a sequence": ("x", as_attribute(label(sequence=HALF_A_PAIR))),
    "a surrogate in a group": ("x", as_attribute(label(group=HALF_A_PAIR))),
    "a long address": ("x", as_attribute(label(stored_at="s3://archive/overflow/" + "x" * 2000))),
    "a damaged overflow": ("x", as_attribute(label(stored_at="s3://archive/overflow/damaged"))),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_letter_is_archived_shown_and_exported_and_blocks_no_other(name, dlq):
    def get_as_s3_does(key):
        if len(key.encode()) > 1024:
            raise CallFailed("The key is too long", "KeyTooLongError")
        return rig.archive.objects.get(key)

    body, attributes = ODD[name]
    rig = InspectorRig(retry_delay="0s", max_retries="0")
    rig.archive.get = get_as_s3_does
    rig.archive.put("overflow/damaged", "{")
    rig.dlq.put(body, attributes)
    rig.dlq.put("good", as_attribute(label(message_id="second")))
    rig.round()
    assert archived_bodies(rig) == sorted([body, "good"])
    assert rig.dlq.messages == {}
    assert "overflow/damaged" in rig.archive.objects
    assert all(len(key.encode()) < 200 for key in rig.index.items)
    exported = []
    for group in rig.groups:
        assert group.id in dlq(rig, "show", group.id)
        exported += map(json.loads, dlq(rig, "export", group.id).splitlines())
    assert sorted(line.get("wrapped", line)["body"] for line in exported) == sorted([body, "good"])

    rig.parameters.texts["max_retries"] = "3"
    rig.round()
    assert "good" in [each.body for each in rig.returned]
    assert len(rig.returned) + len(rig.invoked) + sum(rig.counts) == 2


def test_odd_letters_are_sampled_and_left():
    rig = InspectorRig(sampled=True)
    for body, attributes in ODD.values():
        rig.dlq.put(body, attributes)
    rig.round()
    [notice] = rig.notices
    assert f"a sample of {len(ODD)}" in notice
    assert rig.dlq.depth().visible == len(ODD)


def raise_on_poison(monkeypatch, module, name):
    real = getattr(module, name)

    def raising(first, *rest):
        if "poison" in str(first):
            raise ArithmeticError("poison")
        return real(first, *rest)

    monkeypatch.setattr(module, name, raising)


@pytest.mark.parametrize(
    ("module", "name"), [(envelopes, "read"), (grouping, "signature_of"), (grouping, "masked_body")]
)
def test_whatever_raises_the_letter_is_kept_as_it_is(module, name, monkeypatch, dlq, caplog):
    raise_on_poison(monkeypatch, module, name)
    rig, sampled = InspectorRig(), InspectorRig(sampled=True)
    for each in (rig, sampled):
        each.redrive('{"poison": 1}')
        each.redrive("good")
        each.round()
    assert "a sample of 2" in sampled.notices[0]
    assert rig.counts == [1, 1]
    assert "poison" not in caplog.text
    for group in rig.groups:
        assert dlq(rig, "show", group.id)
        assert dlq(rig, "export", group.id)
    dlq(rig, "retry", "--all", "--to", "orders")
    assert sorted(each.body for each in rig.returned) == ["good", '{"poison": 1}']


def test_a_stored_letter_that_cannot_be_sent_stays_and_the_rest_go_past_it(monkeypatch, dlq):
    rig = InspectorRig()
    for payload in ('"poison"', "1", "2"):
        rig.clock.sleep(1)
        rig.fail("Timed out", payload=payload)
    rig.round()
    raise_on_poison(monkeypatch, envelopes, "read")
    with pytest.raises(SluiceError, match="holds no message that resize can accept"):
        dlq(rig, "retry", "--all")
    assert [payload for _, payload in rig.invoked] == ["1", "2"]
    assert rig.counts == [1]
    assert "sluice dlq export" in rig.round(after=600).undeliverable[0]
