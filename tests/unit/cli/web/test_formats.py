import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice_cli.web.formats import exact, indented, prose, visible

documents = st.recursive(
    st.none() | st.integers() | st.text(), lambda e: st.lists(e) | st.dictionaries(st.text(), e)
)


@given(st.dictionaries(st.text(), documents, min_size=1, max_size=3))
def test_json_is_laid_out_as_usual(document):
    assert indented(json.dumps(document)) == json.dumps(document, indent=2)


@given(st.text(alphabet='{}[]",:\\ a1'))
def test_laying_out_changes_only_white_space(rest):
    assert "".join(indented('{"' + rest).split()) == "".join(('{"' + rest).split())


def test_numbers_keep_their_spelling_and_a_shortened_body_its_end():
    assert indented('{"a":1.10,"b":"cut…') == '{\n  "a": 1.10,\n  "b": "cut…'


@pytest.mark.parametrize("text", ["[INFO] two words", '{"a": 1} and then some words', "a,b"])
def test_other_text_is_left_alone(text):
    assert indented(text) == text


def test_characters_that_hide_or_reverse_text_are_spelled_out_except_in_a_form():
    assert visible("a\u202eb\x1b\ud800\n\té") == "a\\u202eb\\x1b\\ud800\n\té"
    assert visible(exact("a\u202e<")) == "a\u202e&lt;"


def test_only_backticks_become_markup():
    assert prose("`<b>` <i>") == "<code>&lt;b&gt;</code> &lt;i&gt;"
