"""`sluice config set` on the settings that are lists."""

import pytest

LISTS = [
    ("inspector/rules", "keep source=a", 'retry cause="lock wait"'),
    ("notifier/channels", "shop=json://localhost/secret1", "search=json://localhost/secret2"),
    ("notifier/urls", "json://localhost/secret1", "json://localhost/secret2"),
]


def stored(sluice, name):
    return sluice("config", "get", name, "--reveal").stdout.splitlines()


@pytest.mark.parametrize(("name", "first", "second"), LISTS)
def test_adding_keeps_the_other_entries_and_can_be_repeated(sluice, name, first, second):
    for each in (first, second, second, first):
        assert sluice("config", "set", "--add", name, each).exit_code == 0
    assert stored(sluice, name) == [first, second]


@pytest.mark.parametrize(("name", "first", "second"), LISTS)
def test_replacing_warns_of_dropped_entries_without_showing_them(sluice, name, first, second):
    assert "Warning" not in sluice("config", "set", name, first).stderr
    assert "Warning" not in sluice("config", "set", name, f"{first}\n{second}").stderr
    result = sluice("config", "set", name, second)
    assert "dropped 1 of its entries" in result.stderr
    assert "secret" not in result.output


def test_quotes_around_either_value_are_taken_off(aws, sluice):
    aws.configure("inspector", rules="'keep source=a'")
    sluice("config", "set", "--add", "rules", "'keep source=b'")
    assert stored(sluice, "rules") == ["keep source=a", "keep source=b"]


@pytest.mark.parametrize("bad", ["kep source=b", "", "# Only a comment", "''"])
def test_adding_no_valid_entry_changes_nothing(aws, sluice, bad):
    aws.configure("inspector", rules="keep source=a")
    assert sluice("config", "set", "--add", "rules", bad).exit_code == 1
    assert stored(sluice, "rules") == ["keep source=a"]


def test_only_a_list_can_be_added_to(sluice):
    assert "not one" in str(sluice("config", "set", "--add", "max_retries", "1").exception)


def test_a_route_to_no_channel_gets_a_warning(sluice):
    assert "not a channel" in sluice("config", "set", "rules", "route channel=typo").stderr
