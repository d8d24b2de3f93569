"""Finds collected letters by their text, source and time, for `search` and for `--match`.

Each entry's search filter rules out most letters, so only the likely ones are read from S3. Memory
does not grow with the number of letters.
"""

import difflib
import math
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from attrs import evolve, frozen

from sluice import arns
from sluice.aws.calls import THREADS
from sluice.inspector import rules, search_filter
from sluice.inspector.interpret import Letter, interpret
from sluice.inspector.state import Entry, Group
from sluice.ports import SluiceError
from sluice_cli.services.dead_letters.places import places_in
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.find.matching import matcher
from sluice_cli.services.progress import Note, OnProgress, Progress, Working, ignore

# This many groups are scanned at once, each until it has given this many letters to read.
GROUPS_AHEAD, ENTRIES_AHEAD = 8, 200

T = TypeVar("T")
R = TypeVar("R")


@frozen
class Filter:
    text: str | None = None
    is_whole_word: bool = False
    source: str = "*"
    """The name or ARN of the letters' source or of their dead-letter queue, as in a rule."""
    since: float = -math.inf
    until: float = math.inf
    """The times are those at which the messages were sent."""
    groups: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    """If any are given, only the groups with these ids, or the letters with these entry keys."""


EVERYTHING = Filter()


@frozen
class Found:
    group: Group
    entry: Entry
    letter: Letter
    places: list[str]
    """Where the text was found, such as "body" and "cause"."""


def groups_of(
    service: DeadLetterService, group_id: str | None, wanted: Filter, on_progress: OnProgress
) -> list[Group]:
    """The groups that may hold such letters. Without `group_id`, any group may."""
    groups = [service.find_group(group_id)] if group_id is not None else service.groups()
    if picked := {*wanted.groups, *map(group_of_key, wanted.keys)}:
        groups = [group for group in groups if group.id in picked]
    found = [group for group in groups if _is_from(group, wanted.source)]
    if groups and not found:
        names = sorted({arns.name_of(group.signature.source) for group in groups})
        nearest = difflib.get_close_matches(wanted.source, names, n=5, cutoff=0)
        on_progress(Note(f"No letter is from {wanted.source}. Try: {', '.join(nearest)}"))
    return [group for group in found if group.count]


def may_be_in(group: Group, wanted: Filter) -> bool:
    """As far as the group itself can tell, without its letters."""
    return _is_from(group, wanted.source) and group.last_seen >= wanted.since


def _is_from(group: Group, source: str) -> bool:
    return rules.is_from(source, [group.signature.source, group.signature.queue])


def group_of_key(key: str) -> str:
    try:
        return Entry.group_in(key)
    except ValueError:
        raise SluiceError("That is not the key of a letter.") from None


def entries_of(
    service: DeadLetterService, groups: Iterable[Group], keys: Sequence[str]
) -> Iterator[Entry]:
    """The groups' letters in order, or only those of them that have these keys."""
    if not keys:
        return service.index.entries(groups)
    ids = {group.id for group in groups}
    found = (service.index.entry(key) for key in set(keys) if group_of_key(key) in ids)
    return iter(sorted(filter(None, found), key=lambda entry: entry.position))


def search(
    service: DeadLetterService,
    groups: list[Group],
    wanted: Filter,
    on_progress: OnProgress = ignore,
) -> Iterator[Found]:
    """Yields the letters that match, one group after another."""
    return read(service, groups, candidates(service, groups, wanted), wanted, on_progress)


def letter_ids(
    service: DeadLetterService, groups: list[Group], wanted: Filter, on_progress: OnProgress
) -> dict[str, str] | None:
    """The group of each letter that matches, by the letter's id, or None if they all do.

    A letter that has left the archive is included, so that an interrupted discard can finish.
    """
    if evolve(wanted, source="*", is_whole_word=False, groups=()) == EVERYTHING:
        return None
    on_progress(Working("Searching"))
    entries = candidates(service, groups, wanted)
    if wanted.text is not None:
        missing: list[Entry] = []
        found = read(service, groups, entries, wanted, on_missing=missing.append)
        entries = chain((each.entry for each in found), missing)
    return {entry.letter: entry.group for entry in entries}


def is_planned(entry: Entry, letters: Container[str] | None, planned_at: float) -> bool:
    return entry.collected_at <= planned_at and (letters is None or entry.letter in letters)


def candidates(service: DeadLetterService, groups: list[Group], wanted: Filter) -> Iterator[Entry]:
    """The entries of the letters that may match, one group after another."""

    def start(group: Group) -> Iterator[Entry]:
        entries = likely(entries_of(service, [group], wanted.keys), wanted)
        return chain(list(islice(entries, ENTRIES_AHEAD)), entries)

    return chain.from_iterable(_ahead(start, groups, GROUPS_AHEAD))


def likely(entries: Iterable[Entry], wanted: Filter) -> Iterator[Entry]:
    may_hold = search_filter.may_hold((wanted.text or "").strip())
    for entry in entries:
        # A time is typed in whole seconds at most.
        if wanted.since <= entry.sent_at < wanted.until + 1 and may_hold(entry.search_filter):
            yield evolve(entry, search_filter="")


def read(
    service: DeadLetterService,
    groups: list[Group],
    entries: Iterable[Entry],
    wanted: Filter,
    on_progress: OnProgress = ignore,
    on_missing: Callable[[Entry], None] = lambda _: None,
) -> Iterator[Found]:
    """Reads the entries' letters, and yields in the same order those that hold the text."""
    holds = (
        None if wanted.text is None else matcher(wanted.text, is_partial=not wanted.is_whole_word)
    )
    by_id, settings = {group.id: group for group in groups}, service.settings(ignore)
    notes: list[Progress] = []  # The threads collect them, so that only this one calls back.
    fetch = partial(service.fetch, on_progress=notes.append)

    for entry, message in _ahead(lambda entry: (entry, fetch(entry)), entries, THREADS):
        while notes:
            on_progress(notes.pop(0))
        if not message:
            on_missing(entry)
            continue
        group = by_id[entry.group]
        letter = interpret(message, group.signature.queue, settings.rules)
        places = places_in(letter, wanted.text or "", holds) if holds else []
        if places or not holds:
            yield Found(group, entry, letter, places)


def _ahead(call: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Like a thread pool's `map`, which would take every item before it gave a first result."""
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            running.append(pool.submit(call, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
