import pytest

from sluice import records
from sluice.inspector import status
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.state import Entry, Notified
from sluice.ports import Conflict
from tests.support.fakes import FakeStore
from tests.support.letter_samples import group
from tests.support.rig import Intercepted
from tests.support.timeline import Timeline


def add(index, letter, source="orders"):
    empty = group({}, source)
    entry = Entry(empty.id, letter, 0, letter, 0)
    index.add(empty, [entry], [0], {})
    return entry


def test_two_writers_keep_a_groups_count_exact():
    table, clock = FakeStore(), Timeline()
    writers = [LetterIndex(table, clock), LetterIndex(table, clock)]
    for number, letter in enumerate("abcdef"):
        add(writers[number % 2], letter)
    [found] = status.read(table).groups
    assert found.count == 6
    assert [entry.letter for entry in writers[0].entries([found])] == list("abcdef")


def test_a_write_that_always_conflicts_gives_up():
    def conflicting(name, call):
        if name == "commit":
            commits.append(name)
            raise Conflict("Another run has changed it")
        return call()

    commits = []
    with pytest.raises(Conflict):
        add(LetterIndex(Intercepted(FakeStore(), conflicting), Timeline()), "a")
    assert len(commits) == records.CONFLICT_ATTEMPTS


def test_a_group_that_has_expired_is_not_written_again():
    table = FakeStore()
    LetterIndex(table, Timeline()).mark_notified("expired", Notified(0, 1))
    assert table.items == {}


def test_the_status_lists_the_largest_group_first_and_an_emptied_one_apart():
    index = LetterIndex(table := FakeStore(), Timeline())
    for letter, source in [("a", "small"), ("b", "large"), ("c", "large")]:
        add(index, letter, source)
    entry = add(index, "d", "emptied")
    index.remove(entry.group, [entry], retried=True)
    found = status.read(table)
    assert found.letters == 3
    assert [each.count for each in found.groups] == [2, 1]
    assert found.all_groups[-1].retried == 1
