from sluice.inspector import problems
from sluice.notices import SECTION_BREAK, sections_covered


def test_without_problems_there_is_no_notice():
    assert problems.unreadable_notice({}) is None
    assert problems.undeliverable_notice([]) is None


def test_a_long_list_of_problems_counts_those_that_it_leaves_out():
    notice = problems.undeliverable_notice([f"Problem {number}" for number in range(25)])
    *listed, advice = notice.text.split(SECTION_BREAK)
    assert len(listed) == 11
    assert sum(map(sections_covered, listed)) == 25
    assert "KmsKeyArns" in advice
