import json

from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import search_filter
from sluice.inspector.interpret import interpret
from sluice_cli.services.find.matching import matcher
from tests.support.letter_samples import message
from tests.support.samples import queue_arn


def filter_of(body):
    return search_filter.build(letter := message(body), interpret(letter, queue_arn("q")).envelope)


@given(st.text(min_size=1), st.integers(0, 20), st.integers(1, 20), st.booleans())
def test_the_filter_never_hides_a_letter_that_matches(text, start, length, is_escaped):
    body, wanted = json.dumps(text, ensure_ascii=is_escaped), text[start:][:length].upper().strip()
    is_match = wanted and matcher(wanted, is_partial=True)(body)
    assert not is_match or search_filter.may_hold(wanted)(filter_of(body))


def test_the_filter_rules_out_nearly_every_other_order():
    may_hold = search_filter.may_hold("ord-100777")
    filters = (filter_of(json.dumps({"order": f"ORD-{100_000 + n}"})) for n in range(2000))
    assert 1 <= sum(map(may_hold, filters)) <= 10


def test_a_filter_that_was_stored_is_still_understood():
    stored = "IEAIEIUAgQAAAAAAATAAAAAACAAAAgAAAACAAQQAAAAQAAAAAAAAEAAAAAAAAAAA"
    assert [search_filter.may_hold(text)(stored) for text in ("Café 17", "café 18")] == [
        True,
        False,
    ]


def test_a_long_letter_gets_a_bounded_filter_or_none():
    def body(words):
        return " ".join(f"{number * 7919:x}" for number in range(words))

    assert len(filter_of(body(3000))) == 4000
    assert filter_of(body(10_000)) == ""
    assert search_filter.may_hold("anything")("")


def test_a_long_run_of_combining_marks_is_searched_in_one_pass():
    """If the time were quadratic, this would take many minutes."""
    assert matcher("end")("a" + "\u0301" * 250_000 + "\u0316" * 250_000 + " end")
