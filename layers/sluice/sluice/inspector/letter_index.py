"""Reads and writes the index of collected letters. Its keys are listed in state.py.

A group and its letters change in one transaction, so the counts are exact after any kill.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from attrs import evolve

from sluice import records
from sluice.inspector import grouping, state, status
from sluice.inspector.state import UNSENDABLE, Entry, Group, Notified, RetryCounts
from sluice.ports import MAX_WRITES, Clock, Index, Write

MARKER_TTL = 15 * 86400  # A queue can hold a duplicate, or a retried message, for 14 days.
EMPTY_GROUP_TTL = 30 * 86400
BACK_OFF_SECONDS = 0.02

Writes = Mapping[str, Write | None]


def in_order(streams: Iterable[Iterable[Entry]]) -> Iterator[Entry]:
    """Merges sorted streams. The letters of one FIFO message group can be in several of them."""
    return iter(heapq.merge(*streams, key=lambda entry: entry.order))


class LetterIndex:
    def __init__(self, table: Index, clock: Clock) -> None:
        self._table, self._clock = table, clock
        # Each group as it was last written, with its version. This saves a read before each write.
        self._written: dict[str, tuple[Group | None, str | None]] = {}

    def all_groups(self) -> list[Group]:
        return status.read(self._table).all_groups

    def entries(self, groups: Iterable[Group]) -> Iterator[Entry]:
        """All the letters of these groups, in the order in which they were sent."""
        return in_order(
            [self.entries_at(group.id, retries) for group in groups for retries in group.by_retries]
        )

    def entries_at(self, group_id: str, retries: int) -> Iterator[Entry]:
        """A group's letters that have this retry count, in the order in which they were sent."""
        texts = self._table.scan(state.entries_prefix(group_id, retries))
        return (records.loads(text, Entry) for _, text in texts)

    def entry(self, key: str) -> Entry | None:
        """Also finds a letter that was marked as unsendable after its key was exported."""
        item = self._table.load(key) or self._table.load(state.as_unsendable(key))
        return records.loads(item.text, Entry) if item else None

    def seen(self, letter_ids: Iterable[str]) -> set[str]:
        """Those of the letters that have been collected before."""
        ids = {state.seen_key(each): each for each in letter_ids}
        return {ids[key] for key in self._table.load_many(list(ids))}

    def retry_counts(self, fingerprints: Iterable[str]) -> dict[str, RetryCounts]:
        """A fingerprint with no saved counts is left out."""
        by_key = {state.retry_counts_key(each): each for each in fingerprints}
        found = self._table.load_many(list(by_key))
        return {by_key[key]: records.loads(text, RetryCounts) for key, text in found.items()}

    def save_retry_counts(self, fingerprint: str, counts: RetryCounts) -> None:
        texts = {state.retry_counts_key(fingerprint): records.dumps(counts)}
        self._table.save_many(texts, self._clock.time() + MARKER_TTL)

    def add(
        self,
        group: Group,
        entries: Sequence[Entry],
        sent_at: list[float],
        counts: Mapping[str, RetryCounts],
    ) -> None:
        """Adds letters to the stored group that has this group's id, or else to `group` itself.

        `counts` are the retry counts that remain, by fingerprint, now that these have taken theirs.
        """
        expires_at, writes = self._clock.time() + MARKER_TTL, dict[str, Write]()
        for entry in entries:
            writes[entry.key] = Write(text := records.dumps(entry))
            writes[state.seen_key(entry.letter)] = Write(text, expires_at)
        for fingerprint, each in counts.items():
            writes[state.retry_counts_key(fingerprint)] = Write(records.dumps(each), expires_at)
        retries = [entry.retries for entry in entries]
        change = partial(grouping.with_letters, retries=retries, sent_at=sent_at)
        self._commit(group.id, change, writes, default=group)

    def remove(self, group_id: str, entries: Sequence[Entry], *, retried: bool) -> None:
        """The caller must hold the retry lease."""
        for start in range(0, len(entries), MAX_WRITES - 1):
            some = entries[start : start + MAX_WRITES - 1]
            retries = [entry.retries for entry in some]
            change = partial(grouping.without_letters, retries=retries, retried=retried)
            self._commit(group_id, change, dict.fromkeys(entry.key for entry in some))

    def mark_unsendable(self, entry: Entry) -> None:
        """The caller must hold the retry lease."""
        marked = evolve(entry, retries=UNSENDABLE)

        def change(group: Group) -> Group:
            rest = grouping.without_letters(group, [entry.retries], retried=False)
            return grouping.with_letters(rest, [marked.retries], [])

        writes = {entry.key: None, marked.key: Write(records.dumps(marked))}
        self._commit(entry.group, change, writes)

    def mark_notified(self, group_id: str, notified: Notified | None) -> None:
        self._commit(group_id, partial(evolve, notified=notified), {})

    def _commit(
        self,
        group_id: str,
        change: Callable[[Group], Group],
        writes: Writes,
        default: Group | None = None,
    ) -> None:
        """Saves the changed group and the writes in one transaction.

        If the group is not stored, `default` is changed. With no default, nothing is written.
        """
        key = state.group_key(group_id)

        def compare_and_swap() -> None:
            remembered = self._written.pop(group_id, None)
            stored, version = remembered or self._load(key)
            if (old := stored or default) is None:
                return
            new = change(old)
            expires_at = None if new.count else self._clock.time() + EMPTY_GROUP_TTL
            transaction = {key: Write(records.dumps(new), expires_at), **writes}
            self._written[group_id] = new, self._table.commit(key, version, transaction)

        records.retry_on_conflict(compare_and_swap, back_off=self._back_off)

    def _back_off(self, conflicts: int) -> None:
        """The first conflict usually means only that the remembered version was out of date."""
        self._clock.sleep(BACK_OFF_SECONDS * (conflicts - 1))

    def _load(self, key: str) -> tuple[Group | None, str | None]:
        item = self._table.load(key)
        return (records.loads(item.text, Group), item.version) if item else (None, None)
