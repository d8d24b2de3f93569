from hypothesis import given
from hypothesis import strategies as st

from sluice.notifier.truncation import truncate

lines = st.text("ab ", min_size=1, max_size=400).filter(str.strip)


sections = st.lists(st.lists(lines, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=6)


@given(st.text("t", max_size=150), sections, st.integers(20, 1500))
def test_any_notice_fits_any_limit(title, sections, limit):
    short_title, text = truncate(title, "\n\n".join(sections), lambda a, b: len(a + b) <= limit)
    assert text
    assert title.startswith(short_title)
    assert len(short_title + text) <= limit


def test_a_command_is_never_cut_in_half():
    text = "Heading\n\nGroup\n  Next: sluice dlq retry abc --stack production-eu"
    for limit in range(20, len(text)):
        _, shorter = truncate("", text, lambda _, candidate, most=limit: len(candidate) <= most)
        assert "sluice" not in shorter
