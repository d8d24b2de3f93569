"""Reads and writes the index of collected letters. Its keys are listed in state.py.

A group and its letters change in one transaction, so the counts are exact after any kill.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from attrs import evolve

from sluice import records
from sluice.inspector import grouping, recurrence, state, status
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
        return status.all_groups(self._table)

    def entries(self, groups: Iterable[Group]) -> Iterator[Entry]:
        """All the letters of these groups, in the order in which they were sent."""
        return in_order(
            [self.entries_at(group.id, retries) for group in groups for retries in group.by_retries]
        )

    def entries_after(self, group: Group, position: str) -> Iterator[Entry]:
        """The letters that follow an entry's `position`. It reads none of the earlier ones."""
        streams = [self.entries_at(group.id, retries, position) for retries in group.by_retries]
        return iter(heapq.merge(*streams, key=lambda entry: entry.position))

    def entries_at(self, group_id: str, retries: int, after: str = "") -> Iterator[Entry]:
        """A group's letters that have this retry count, in the order in which they were sent."""
        texts = self._table.scan(state.entries_prefix(group_id, retries), after)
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

    def retry_counts_of(self, fingerprint: str) -> RetryCounts:
        return records.Record(self._table, state.retry_counts_key(fingerprint), RetryCounts).get()

    def save_retry_counts(self, fingerprint: str, counts: RetryCounts) -> None:
        texts = {state.retry_counts_key(fingerprint): records.dumps(counts)}
        self._table.save_many(texts, self._clock.time() + MARKER_TTL)

    def add(
        self,
        group: Group,
        entries: Sequence[Entry],
        sent_at: list[float],
        counts: Mapping[str, RetryCounts],
        returns: Sequence[tuple[str, float]] = (),
    ) -> None:
        """Adds letters to the stored group that has this group's id, or else to `group` itself.

        `counts` are the retry counts that remain, by fingerprint, now that these have taken theirs.
        `returns` has, for each of them that was retried, the group that it left and the time.
        """
        now, writes = self._clock.time(), self._writes_of(counts)
        for entry in entries:
            writes[entry.key] = Write(records.dumps(entry))
            marker = records.dumps(evolve(entry, search_filter=""))
            writes[state.seen_key(entry.letter)] = Write(marker, now + MARKER_TTL)
        retries = [entry.retries for entry in entries]
        are_all_retried = all(0 < each < UNSENDABLE for each in retries)

        def count_returns(old: Group) -> Group:
            return recurrence.with_returns(old, (at for id_, at in returns if id_ == old.id))

        def change(old: Group) -> Group:
            old = recurrence.before_arrival(old, now, are_all_retried=are_all_retried)
            if not old.count:  # Its sample is of a letter that has gone, and may have been deleted.
                old = evolve(old, sample=group.sample)
            return grouping.with_letters(count_returns(old), retries, sent_at)

        self._commit(group.id, change, writes, default=group)
        # These failed with another cause. A kill before this leaves them out of `came_back`.
        for other in {id_ for id_, _ in returns} - {group.id}:
            self._commit(other, count_returns, {})

    def remove(
        self, group_id: str, entries: Sequence[Entry], *, retried: bool, is_automatic: bool = False
    ) -> None:
        """The caller must hold the retry lease."""
        for start in range(0, len(entries), MAX_WRITES - 1):
            some = entries[start : start + MAX_WRITES - 1]
            change = partial(self._without, some, retried=retried, is_automatic=is_automatic)
            self._commit(group_id, change, dict.fromkeys(entry.key for entry in some))

    def remove_retried(
        self, entry: Entry, began: float, counts: Mapping[str, RetryCounts], *, is_automatic: bool
    ) -> None:
        """Also saves `counts`, and counts the letter in its group's results since `began`."""

        def change(old: Group) -> Group:
            rest = self._without([entry], old, retried=True, is_automatic=is_automatic)
            return recurrence.with_sent(rest, began, is_automatic=is_automatic)

        self._commit(entry.group, change, {entry.key: None, **self._writes_of(counts)})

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

    def _without(
        self, entries: Sequence[Entry], group: Group, *, retried: bool, is_automatic: bool
    ) -> Group:
        rest = grouping.without_letters(group, [e.retries for e in entries], retried=retried)
        return recurrence.after_removal(rest, self._clock.time(), is_automatic=is_automatic)

    def _writes_of(self, counts: Mapping[str, RetryCounts]) -> dict[str, Write]:
        expires_at = self._clock.time() + MARKER_TTL
        return {
            state.retry_counts_key(fingerprint): Write(records.dumps(each), expires_at)
            for fingerprint, each in counts.items()
        }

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
