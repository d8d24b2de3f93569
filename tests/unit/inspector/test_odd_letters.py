"""Letters that are deep, huge or malformed. None may be lost, or hold up another."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import collect, envelopes, grouping, nesting
from sluice.inspector.interpret import interpret
from sluice.letters import LABEL, Cause, Label, as_attribute, overflow_text
from sluice.ports import Attribute, CallFailed, Message, SluiceError
from sluice.sqs_limits import MAX_BYTES
from tests.support.inspector_rig import InspectorRig
from tests.support.samples import destination_letter, function_arn, queue_arn, texts

HALF_A_PAIR = "\ud83d"
SCHEDULED = texts(
    SCHEDULE_ARN="arn:aws:scheduler:us-east-1:123456789012:schedule/default/nightly",
    TARGET_ARN=function_arn("resize"),
    ERROR_CODE="Throttling",
)


def nested(depth):
    return "[" * depth + "]" * depth


def label(**fields):
    url, cause = "https://sqs.example/123456789012/orders", Cause("timeout", "", transient=True)
    return Label("processor", url, fields.pop("message_id", "first"), 1, 2, cause, **fields)


def archived_bodies(rig):
    stored = (text for key, text in rig.archive.objects.items() if key.startswith("letters/"))
    return sorted(json.loads(text)["body"] for text in stored)


def test_a_payload_of_any_depth_is_retried_as_it_was_written():
    limit = sys.getrecursionlimit()
    depths = [*range(97, 103), *range(limit - 90, limit + 5, 3), 20_000]
    rig = InspectorRig(retry_delay="0s", retry_rate="100/s")
    for depth in depths:
        rig.fail("Timed out", payload=nested(depth))
    rig.round()
    assert sorted(payload for _, payload in rig.invoked) == sorted(map(nested, depths))


def test_a_letter_reads_the_same_at_every_depth_around_the_parsers_limit():
    limit, ids = sys.getrecursionlimit(), set()
    for depth in range(limit - 90, limit + 5):
        body = destination_letter("A", nested(depth))
        ids.add(interpret(Message("id", "", body, 0), queue_arn("dlq")).signature.id)
    assert len(ids) == 1


@given(st.text('"\\[]{}a', max_size=8))
def test_brackets_in_a_string_are_not_nesting(text):
    document = {"a": [text * 60, {text: text}] * 60}
    assert nesting.shallow_json(json.dumps(document)) == document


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
def test_an_odd_letter_is_archived_shown_and_exported_and_holds_up_no_other(name, dlq):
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
    assert (archived_bodies(rig), rig.dlq.messages) == (sorted([body, "good"]), {})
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
    assert (f"a sample of {len(ODD)}" in notice, rig.dlq.depth().visible) == (True, len(ODD))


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
    assert (rig.counts, "poison" in caplog.text) == ([1, 1], False)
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
    assert ([payload for _, payload in rig.invoked], rig.counts) == (["1", "2"], [1])
    assert "sluice dlq export" in rig.round(after=600).undeliverable[0]


def with_unsendable_letters(count, **settings):
    rig = InspectorRig(retry_delay="0s", **settings)
    for number in range(count):
        body = json.dumps({"QueueUrl": rig.source.url, "MessageBody": f"a\x00{number}"})
        rig.dlq.put(body, SCHEDULED | texts(TARGET_ARN=rig.source_arn))
    return rig


def reading_slowly(rig, reads):
    def around(name, call):
        if name == "get":
            reads.append(name)
            rig.clock.sleep(0.3)
        return call()

    return around


@pytest.mark.parametrize(("count", "rate"), [(1, "1/m"), (230, "5/s")])
def test_unsendable_letters_cost_no_turn_and_no_read_and_stay_in_sight(count, rate, dlq):
    rig, reads = with_unsendable_letters(count, retry_rate=rate), []
    rig.clock.sleep(1)
    rig.fail("Timed out")
    reports = [rig.round(reading_slowly(rig, reads)) for _ in range(2)]
    assert (len(rig.invoked), len(reads), rig.counts) == (1, 1, [count])
    assert all("sluice dlq export" in report.undeliverable[0] for report in reports)
    assert f"{count} cannot be sent to orders" in rig.notices[0]
    assert "failed again" not in rig.notices[0]
    assert len(dlq(rig, "export", rig.groups[0].id).splitlines()) == count


def test_an_export_from_before_a_letter_was_found_unsendable_repairs_it(dlq, tmp_path):
    rig, path = with_unsendable_letters(1, max_retries="0"), tmp_path / "export.jsonl"
    rig.round()
    line = json.loads(dlq(rig, "export", rig.groups[0].id))
    rig.parameters.texts["max_retries"] = "3"
    assert rig.round().undeliverable
    path.write_text(json.dumps(line | {"body": "repaired"}))
    dlq(rig, "retry", "--from", str(path))
    assert ([each.body for each in rig.returned], rig.round().undeliverable) == (["repaired"], [])


def test_unsendable_letters_that_were_collected_unjudged_make_way_and_are_read_once():
    rig, reads = with_unsendable_letters(230, max_retries="0", retry_rate="1/s"), []
    rig.clock.sleep(1)
    rig.fail("Timed out")
    rig.round()
    rig.parameters.texts["max_retries"] = "3"
    rig.round(reading_slowly(rig, reads))
    assert len(rig.invoked) == 1
    for _ in range(3):
        assert rig.round(reading_slowly(rig, reads)).undeliverable
    assert (len(reads), len(archived_bodies(rig)), rig.groups[0].unsendable) == (231, 230, 230)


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
    assert (archived, len(rig.archive.objects)) == ([3, 6, 9, 10], 10)


def test_letters_for_which_time_runs_out_are_put_back(monkeypatch):
    def slowly(name, call):
        rig.clock.sleep(80 * (name == "put_many"))
        return call()

    monkeypatch.setattr(collect, "CHUNK_BYTES", 3500)
    rig = pointing_at_large_letters(10)
    rig.round(slowly)
    assert (rig.counts, rig.dlq.depth().visible) == ([6], 4)


def test_a_queue_that_is_purged_while_it_is_collected_is_no_incident():
    def purging(name, call):
        if name == "delete":
            rig.dlq.messages.clear()
            raise CallFailed("The message is gone", "ReceiptHandleIsInvalid")
        return call()

    rig = InspectorRig()
    rig.fail("A")
    assert (rig.round(purging).unreadable, rig.counts) == ({}, [1])


def filled(character, room=MAX_BYTES):
    return character * (room // len(character.encode()))


LAMBDA = texts(RequestID="r", ErrorCode="200", ErrorMessage="Failed")


@pytest.mark.parametrize(
    ("body", "own"),
    [
        (filled("я", 800_000), {}),
        (filled("😀", MAX_BYTES - 100), {}),
        (filled("\x7f", MAX_BYTES - 100), {}),
        ("x", {"a": Attribute("String", filled("я", MAX_BYTES - 100))}),
        ("x", {"a": Attribute("Binary", bytes(MAX_BYTES - 100))}),
    ],
    ids=["Cyrillic", "emoji", "six characters a byte", "text attribute", "binary attribute"],
)
def test_the_export_of_the_largest_letter_is_taken_back(body, own, dlq, tmp_path):
    rig, path = InspectorRig(), tmp_path / "export.jsonl"
    rig.dlq.put(body, LAMBDA | own)
    rig.round()
    path.write_text(dlq(rig, "export", rig.groups[0].id))
    dlq(rig, "retry", "--from", str(path), "--to", "orders")
    assert [(each.body, each.attributes) for each in rig.returned] == [(body, own)]


def test_a_large_body_that_was_edited_as_json_is_sent_without_escapes(dlq, tmp_path):
    rig, path, edited = InspectorRig(), tmp_path / "export.jsonl", {"a": filled("я", 800_000)}
    rig.redrive("{}")
    rig.round()
    line = json.loads(dlq(rig, "export", rig.groups[0].id))
    path.write_text(json.dumps(line | {"body": edited}))
    dlq(rig, "retry", "--from", str(path))
    assert json.loads(rig.returned[0].body) == edited


def test_long_unbroken_text_is_grouped_in_one_pass():
    """If the time were quadratic, this would take many minutes."""
    kinds = {
        grouping.signature_of(
            Message("id", "", "", 0), envelopes.Envelope("x", "", "", cause=text), ""
        ).id
        for text in ("x" * 200_000, "x" * 300)
    }
    assert len(kinds) == 1


def test_a_body_with_many_long_keys_is_grouped_by_their_first_characters():
    def kind(length):
        body = json.dumps({"k" * length + f" {number}": 1 for number in range(1000)})
        return grouping.signature_of(
            Message("id", "", body, 0), envelopes.Envelope("x", "", ""), ""
        ).id

    assert kind(300) == kind(1000) != kind(100)


@pytest.mark.parametrize(
    ("cause", "group_id"),
    [
        ("No s3://bucket/a.txt for ann@example.com", "c59e110436"),
        ("status=404,user=ann@example.com", "70c7af7d5e"),
        ("(status 503,ann@example.com) at 10:15 PM", "7d5c648a3c"),
        ("Bounced 12345678-aaaa-bbbb-cccc-1234567890ab@mail", "607c3eec28"),
        ("404 Not Found: 'ann' in facade", "db96bda7c8"),
    ],
)
def test_a_cause_joins_the_group_that_an_earlier_release_stored(cause, group_id):
    rig = InspectorRig()
    rig.fail(cause)
    rig.round()
    assert rig.groups[0].id == group_id
