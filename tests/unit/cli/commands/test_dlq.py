"""`sluice dlq`, on the fakes. tests/e2e/test_dlq.py runs it against a stack."""

import json
from contextlib import suppress

import pytest

from sluice.ports import SluiceError
from tests.support.inspector_rig import InspectorRig
from tests.support.processor_rig import ProcessorRig
from tests.support.rig import Killed, killing_at


def holding(*bodies):
    rig = InspectorRig()
    for body in bodies:
        rig.clock.sleep(1)
        rig.redrive(body)
    rig.round()
    return rig, rig.groups[0].id


def test_list_and_show_are_masked_and_export_is_whole(dlq):
    body = '{"password": "hunter2", "note": "\\u001b[2J"}'
    rig, group = holding(body, body, "text")
    assert [each["count"] for each in json.loads(dlq(rig, "list", "--json"))] == [2, 1]
    shown = dlq(rig, "list") + dlq(rig, "show", group[:5]) + dlq(rig, "show", group, "--json")
    assert "hunter2" not in shown
    assert "\x1b" not in shown
    assert [json.loads(line)["body"] for line in dlq(rig, "export", group).splitlines()] == [
        body
    ] * 2
    with pytest.raises(SluiceError, match="There is no group 'zz'"):
        dlq(rig, "show", "zz")


def test_retry_keeps_order_and_rate_and_a_dry_run_sends_nothing(dlq):
    rig, _ = holding("a", "{}", "b")
    assert dlq(rig, "retry", "--all", "--dry-run") == "Would retry 3 letters.\n"
    assert rig.returned == []
    dlq(rig, "retry", "--all", "--rate", "30/min")
    first, _, last = rig.source.history
    assert [each.body for each in rig.returned] == ["a", "{}", "b"]
    assert last.sent_at - first.sent_at == 4
    assert rig.groups == []
    assert rig.archive.objects == {}


def test_a_target_that_the_stack_does_not_know_must_be_named(dlq):
    rig, _ = holding("known")
    rig.fail("A", function="stranger")
    rig.round()
    with pytest.raises(SluiceError, match="outside RetryTargetArns"):
        dlq(rig, "retry", "--all")
    assert len(rig.returned) == 1
    assert rig.invoked == []
    dlq(rig, "retry", "--all", "--to", "orders")
    assert rig.returned[1].body == '{"n": 1}'


@pytest.mark.parametrize("command", [["retry"], ["discard", "--yes"]])
def test_a_command_can_be_run_again_after_a_kill_at_any_call(dlq, command):
    for number in range(1, 20):
        rig, group = holding(*"abc")
        with suppress(Killed):
            dlq(rig, *command, group, around=killing_at(number, after=True))
        dlq(rig, *command, group)
        assert rig.groups == []
        assert {each.body for each in rig.returned} == set("abc" if command == ["retry"] else "")


def test_discard_asks_first(dlq):
    rig, group = holding(*"a" * 150)
    for answer in ("", "n\n"):
        with pytest.raises(SluiceError, match="Nothing was discarded"):
            dlq(rig, "discard", group, input=answer)
    assert dlq(rig, "discard", group, input="Y\n") == "Discarded 150 letters.\n"
    assert rig.groups == []
    assert rig.archive.objects == {}


def test_an_edited_job_gets_a_new_key_and_a_bad_line_stops_everything(dlq, tmp_path):
    processor, path = ProcessorRig(), tmp_path / "edited.jsonl"
    processor.api.script(422, 422, 422)
    processor.send(1, 2, 3)
    processor.play()
    rig = InspectorRig(processor=processor)
    rig.round()
    lines = {
        each["body"]: each
        for each in map(json.loads, dlq(rig, "export", rig.groups[0].id).splitlines())
    }
    text = "\r\n\r\n".join(map(json.dumps, [lines["1"] | {"body": {"n": 10}}, lines["2"]]))

    path.write_text(text + '\n{"body": "no id"}')
    with pytest.raises(SluiceError, match="line 4"):
        dlq(rig, "retry", "--from", str(path))
    path.write_text(text, "utf-8-sig")
    for expected in ("Retried 2 letters.\n", "Retried 0 letters.\n"):
        assert dlq(rig, "retry", "--from", str(path)) == expected
    processor.play()
    sent = [(call.data, call.headers["Idempotency-Key"]) for call in processor.api.accepted()]
    assert sent == [({"n": 10}, "jobs-3"), (2, "jobs-1")]
    assert rig.counts == [1]
