import json

import pytest

from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig

GOOD = b"1;a\n2;b\n3;c\n"


@pytest.fixture
def retried(dlq, tmp_path):
    """Uploads a file, and retries its letters with these bodies."""

    def retried(content, repairs, name="a.csv", **settings):
        rig = ProcessorRig(payload="rows", **settings)
        inspector, path = InspectorRig(processor=rig), tmp_path / "letters.jsonl"
        rig.send(rig.upload(name, content))
        rig.play()
        inspector.round()
        exported = "".join(dlq(inspector, "export", group.id) for group in inspector.groups)
        lines = map(json.loads, exported.splitlines())
        path.write_text("\n".join(json.dumps(x | {"body": repairs[x["body"]]}) for x in lines))
        rig.api.calls.clear()
        dlq(inspector, "retry", "--from", str(path))
        rig.play()
        return rig

    return retried


@pytest.mark.parametrize("repair", ["4;1,5", '4;"1,5";\n', {"n": "4", "m": "1,5"}])
def test_a_bad_row_is_repaired_as_a_line_of_its_file_or_as_json(retried, repair):
    rig = retried(b"n;m\n" + GOOD + b"4;1;5\n", {"4;1;5": repair})
    assert rig.delivered == [{"n": "4", "m": "1,5"}]
    assert (rig.report().delivered, rig.report().failed) == (4, 0)


def test_repaired_rows_can_share_a_call(retried):
    rig = retried(b"n;m\n" + GOOD + b"4\n5\n", {"4": "4;d", "5": "5;e"}, batch_size="5")
    [items] = rig.delivered
    assert sorted(item["m"] for item in items) == ["d", "e"]


def test_a_line_of_json_is_repaired(retried):
    rig = retried(b'{"n": 1}\n{"n":\n', {'{"n":': '{"n": 2}'}, "a.jsonl")
    assert rig.delivered == [{"n": 2}]


@pytest.mark.parametrize(("repair", "cause"), [("4", "It has 1 cells"), ("4;d;e", "2 cells")])
def test_a_row_that_is_still_bad_is_not_sent(retried, repair, cause):
    rig = retried(b"n;m\n" + GOOD + b"4\n", {"4": repair})
    assert rig.delivered == []
    assert cause in rig.causes[-1]["detail"]
    assert (len(rig.causes), rig.causes[-1]["code"]) == (2, "bad-row")
