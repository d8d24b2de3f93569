import json
import sys

from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import nesting
from sluice.inspector.interpret import interpret
from sluice.ports import Message
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import nested
from tests.support.samples import destination_letter, queue_arn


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


@given(st.text('"\\[]{}, ', max_size=8))
def test_a_deep_value_is_cut_however_many_siblings_stand_beside_it(text):
    wide = json.dumps([{"},{": text * 30}] * 300)
    parsed = nesting.shallow_json(f"[{wide}, {nested(20_000)}]")
    assert parsed[0] == json.loads(wide)
