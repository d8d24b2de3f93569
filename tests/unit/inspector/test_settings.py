import pytest

from sluice.inspector.settings import RULES, Rule


def test_rules_as_people_type_them():
    text = 'RETRY Cause="a; b"  # why\r\n\r\nkeep source=x;retry'
    assert RULES.read(text) == (Rule(True, "a; b"), Rule(False, source="x"), Rule(True))


@pytest.mark.parametrize(
    "text", ["deadlock", "retry deadlock", "retry cause=", "retry to=orders", 'retry cause="a']
)
def test_an_unclear_rule_is_refused(text):
    with pytest.raises(ValueError):  # noqa: PT011
        RULES.read(text)
