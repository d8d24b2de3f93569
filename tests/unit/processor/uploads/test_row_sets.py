import base64
import zlib
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from sluice.processor.uploads.row_sets import RowSet
from tests.support.fakes import MAX_ITEM_BYTES

INDEXES = st.integers(0, 40)


@given(st.lists(st.lists(INDEXES)), INDEXES, INDEXES)
def test_it_behaves_as_a_set_does(additions, start, stop):
    found, expected = RowSet(), set()
    for indexes in additions:
        found, expected = found.with_rows(indexes), expected | set(indexes)
    assert len(found) == len(expected)
    assert {index for index in range(42) if index in found} == expected
    assert found.missing(start, stop) == len(set(range(start, stop)) - expected)
    assert found == RowSet().with_rows(expected)


def test_the_two_sets_of_a_report_fit_in_an_item_at_their_largest():
    bits = Random(0).getrandbits(1_000_000) & ~1
    packed = base64.b64encode(zlib.compress(bits.to_bytes(125_000, "little"))).decode()
    found = RowSet(0, packed).with_rows([1])
    assert 2 * len(found.bitmap) < MAX_ITEM_BYTES - 50_000
