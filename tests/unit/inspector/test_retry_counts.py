from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import retry_counts
from sluice.inspector.envelopes import Envelope
from sluice.inspector.state import RetryCounts
from tests.support.inspector_rig import InspectorRig
from tests.support.samples import texts

AT_ONCE = {"rules": "retry source=orders*", "retry_delay": "0s"}


def test_identical_letters_each_get_their_retries():
    rig = InspectorRig(**AT_ONCE)
    for _ in range(60):
        rig.redrive("same")
    for _ in range(6):
        rig.round()
        rig.consume_and_fail()
    assert len(rig.returned) == 180
    assert rig.counts == [60]


def test_a_failure_that_makes_two_letters_still_runs_out_of_retries():
    rig, failures = InspectorRig(retry_delay="0s"), 0
    for _ in range(10):
        while failures <= len(rig.invoked):
            rig.dlq.put('{"n": 1}', texts(RequestID="r", ErrorCode="200", ErrorMessage="Timed out"))
            rig.fail("Timed out")
            failures += 1
        rig.round()
    assert len(rig.invoked) == 3


@given(st.lists(st.integers(1, 20), max_size=10))
def test_each_saved_count_is_taken_once_and_the_highest_first(saved):
    counts = RetryCounts()
    for retries in saved:
        counts = retry_counts.add(counts, retries)
    for expected in [*sorted(saved, reverse=True), 0]:
        retries, counts = retry_counts.take(counts, Envelope("sqs", "", "body"), now=1000)
        assert retries == expected
