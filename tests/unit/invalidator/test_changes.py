import pytest

from sluice.invalidator.changes import Changes


def changes(*keys, identity="i", since=0):
    return Changes(frozenset(keys), frozenset(), identity, since, len(keys))


def test_merged_changes_keep_the_oldest_time_and_get_a_new_identity():
    merged = changes("a", identity="1", since=5).plus(changes("b", identity="2", since=3))
    assert merged.keys == {"a", "b"}
    assert merged.since == 3
    assert merged.count == 2
    assert merged.identity not in ("1", "2")


def test_merging_with_nothing_keeps_the_identity_so_that_a_retry_is_recognised():
    assert changes().plus(changes("a")) == changes("a")
    assert changes("a").plus(None) == changes("a")


@pytest.mark.parametrize(
    ("size", "keys", "folders"),
    [
        (4, {"top", "a/1", "a/b/2", "a/b/3"}, set()),
        (3, {"top", "a/1"}, {"a/b/"}),
        (2, {"top"}, {"a/"}),
        (1, set(), {""}),
    ],
)
def test_the_deepest_keys_are_widened_first(size, keys, folders):
    widened = changes("top", "a/1", "a/b/2", "a/b/3").widened_to_fit(size, lambda name: 1)
    assert widened.keys == keys
    assert widened.folders == folders
