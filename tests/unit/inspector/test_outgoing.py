import json

import pytest

from sluice.ports import Attribute
from sluice.sqs_limits import MAX_BYTES
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import SCHEDULED, archived_bodies
from tests.support.samples import texts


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
def test_unsendable_letters_use_no_rate_and_no_read_and_stay_listed(count, rate, dlq):
    rig, reads = with_unsendable_letters(count, retry_rate=rate), []
    rig.clock.sleep(1)
    rig.fail("Timed out")
    reports = [rig.round(reading_slowly(rig, reads)) for _ in range(2)]
    assert len(rig.invoked) == 1
    assert len(reads) == 1
    assert rig.counts == [count]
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
    assert [each.body for each in rig.returned] == ["repaired"]
    assert rig.round().undeliverable == []


def test_unsendable_letters_that_were_not_checked_on_collection_block_no_group_and_are_read_once():
    rig, reads = with_unsendable_letters(230, max_retries="0", retry_rate="1/s"), []
    rig.clock.sleep(1)
    rig.fail("Timed out")
    rig.round()
    rig.parameters.texts["max_retries"] = "3"
    rig.round(reading_slowly(rig, reads))
    assert len(rig.invoked) == 1
    for _ in range(3):
        assert rig.round(reading_slowly(rig, reads)).undeliverable
    assert len(reads) == 231
    assert len(archived_bodies(rig)) == 230
    assert rig.groups[0].unsendable == 230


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
