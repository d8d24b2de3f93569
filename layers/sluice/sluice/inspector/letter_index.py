"""The index of collected letters.

    groups|ID                          a group, with its counts
    letters#ID|RETRIES#ORDER#LETTER    one of its letters
    seen#LETTER                        so that a repeat is not collected again
    passes#FINGERPRINT                 how often letters that are out on a retry have been retried

A group and its letters change in one transaction, so the counts are exact after any kill.
"""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

from attrs import evolve

from sluice import records
from sluice.inspector import grouping
from sluice.inspector.state import UNSENDABLE, Entry, Group, RetryCounts
from sluice.ports import MAX_WRITES, Clock, Conflict, Index, Write

KEEP_MARKS_FOR = 15 * 86400  # A queue keeps a repeat for 14 days.
KEEP_EMPTY_GROUP_FOR = 30 * 86400
ATTEMPTS = 8

Writes = Mapping[str, Write | None]


def in_order(shelves: Iterable[Iterable[Entry]]) -> Iterator[Entry]:
    """Across groups too, as one FIFO group's letters can have several causes."""
    return iter(heapq.merge(*shelves, key=lambda entry: entry.order))


class LetterIndex:
    def __init__(self, index: Index, clock: Clock) -> None:
        self._index, self._clock = index, clock
        self._latest: dict[str, tuple[Group | None, str | None]] = {}

    def shelf(self, group_id: str, retries: int) -> Iterator[Entry]:
        """In the order in which they were first sent."""
        texts = self._index.scan(f"letters#{group_id}|{retries:02}#")
        return (records.loads(text, Entry) for _, text in texts)

    def entries(self, found: Iterable[Group]) -> Iterator[Entry]:
        return in_order([self.shelf(g.id, retries) for g in found for retries in g.by_retries])

    def entry(self, key: str) -> Entry | None:
        """An export may name a letter by the key that it had before it was found unsendable."""
        marked = re.sub(r"\|\d+#", f"|{UNSENDABLE}#", key, count=1)
        item = self._index.load(key) or self._index.load(marked)
        return records.loads(item.text, Entry) if item else None

    def seen(self, letter_ids: Iterable[str]) -> set[str]:
        found = self._index.load_many([f"seen#{each}" for each in letter_ids])
        return {key.removeprefix("seen#") for key in found}

    def passes(self, fingerprints: Iterable[str]) -> dict[str, RetryCounts]:
        found = self._index.load_many([f"passes#{each}" for each in set(fingerprints)])
        return {
            k.removeprefix("passes#"): records.loads(text, RetryCounts) for k, text in found.items()
        }

    def save_passes(self, fingerprint: str, passes: RetryCounts) -> None:
        texts = {f"passes#{fingerprint}": records.dumps(passes)}
        self._index.save_many(texts, self._clock.time() + KEEP_MARKS_FOR)

    def add(
        self,
        fresh: Group,
        entries: Sequence[Entry],
        times: list[float],
        passes: dict[str, RetryCounts],
    ) -> None:
        """`fresh` is used if the group is new. `passes` are what is left once these took theirs."""
        until = self._clock.time() + KEEP_MARKS_FOR
        writes = {
            **{entry.key: Write(records.dumps(entry)) for entry in entries},
            **{f"seen#{entry.letter}": Write(records.dumps(entry), until) for entry in entries},
            **{f"passes#{name}": Write(records.dumps(p), until) for name, p in passes.items()},
        }
        retries = [entry.retries for entry in entries]
        self._commit(
            fresh.id, lambda old: (grouping.with_letters(old or fresh, retries, times), writes)
        )

    def remove(self, group_id: str, entries: Sequence[Entry], *, retried: bool) -> None:
        """The caller must hold the lease on returns."""
        for start in range(0, len(entries), MAX_WRITES - 1):
            some = entries[start : start + MAX_WRITES - 1]
            retries, writes = [each.retries for each in some], dict.fromkeys(e.key for e in some)
            self.change(
                group_id,
                partial(grouping.without_letters, retries=retries, retried=retried),
                writes,
            )

    def mark_unsendable(self, entry: Entry) -> None:
        """The caller must hold the lease on returns."""
        marked = evolve(entry, retries=UNSENDABLE)

        def moved(group: Group) -> Group:
            rest = grouping.without_letters(group, [entry.retries], retried=False)
            return grouping.with_letters(rest, [marked.retries], [])

        self.change(entry.group, moved, {entry.key: None, marked.key: Write(records.dumps(marked))})

    def change(
        self, group_id: str, transition: Callable[[Group], Group], writes: Writes | None = None
    ) -> None:
        self._commit(group_id, lambda old: (old and transition(old), writes or {}))

    def _commit(
        self, group_id: str, transition: Callable[[Group | None], tuple[Group | None, Writes]]
    ) -> None:
        key = f"groups|{group_id}"
        for attempt in range(ATTEMPTS):
            old, version = (
                self._latest.pop(group_id) if group_id in self._latest else self._load(key)
            )
            new, writes = transition(old)
            if new is None:
                return
            expires_at = None if new.count else self._clock.time() + KEEP_EMPTY_GROUP_FOR
            with suppress(Conflict):
                head = {key: Write(records.dumps(new), expires_at)}
                self._latest[group_id] = new, self._index.commit(key, version, {**head, **writes})
                return
            self._clock.sleep(0.02 * attempt)
        raise Conflict(
            f"The group {group_id} changed under each of {ATTEMPTS} attempts to write it"
        )

    def _load(self, key: str) -> tuple[Group | None, str | None]:
        item = self._index.load(key)
        return (records.loads(item.text, Group), item.version) if item else (None, None)
