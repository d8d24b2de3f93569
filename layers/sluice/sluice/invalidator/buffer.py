"""Holds received messages in flight until their changes have been sent or stored.

When the buffer is full, it spills: the changes move to the backlog, and the messages are deleted.
"""

import math
from collections.abc import Callable, Iterator
from typing import Self

from attrs import define, evolve, field, frozen

from sluice.cleanup import cleaning_up
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.changes import Changes, fingerprint, memory_size
from sluice.invalidator.debounce import Poll
from sluice.invalidator.identical import EtagCache
from sluice.invalidator.settings import Settings
from sluice.invalidator.unreadable import UnreadableMessages, events_or_cause
from sluice.lease import Lease
from sluice.letters import Cause
from sluice.ports import CallFailed, Clock, Message, Queue
from sluice.uploads import ObjectEvent

MAX_EVENTS = 25_000  # Each takes a kilobyte, and SQS allows about 120,000 messages in flight.
MAX_KEY_MEMORY = 24_000_000  # Bytes.
CHUNK_CHARACTERS = 4_000_000  # This much of the bodies is read between two checks of those limits.


@frozen
class Burst:
    message_ids: list[str]
    changes: Changes


@frozen
class _Entry:
    receipt: str
    arrived_at: float
    events: list[ObjectEvent]
    key_memory: int


@define(kw_only=True)
class Buffer:
    """Leaving the `with` block makes every message that was not deleted visible again."""

    _queue: Queue
    _clock: Clock
    _lease: Lease
    _load_settings: Callable[[], Settings]
    _backlog: Backlog
    _etags: EtagCache
    _unreadable: UnreadableMessages
    _on_failed_release: Callable[[], None]
    _entries: dict[str, _Entry] = field(init=False, factory=dict)
    """By message id."""
    _other_receipts: set[str] = field(init=False, factory=set)
    """Those of received messages that have no entry, and have not been deleted."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, first: BaseException | None, __: object) -> None:
        receipts = [entry.receipt for entry in self._entries.values()]
        with cleaning_up(first, "make the messages visible again"):
            try:
                self._queue.release([*receipts, *self._other_receipts])
            except CallFailed as error:
                with cleaning_up(error, "record that messages are still in flight"):
                    self._on_failed_release()
                raise

    def add(self, messages: list[Message], settings: Settings) -> Poll:
        """Empties the list as it goes, so that large bodies are freed once they are read."""
        self._other_receipts.update(message.receipt for message in messages)
        oldest = min((message.sent_at for message in messages), default=math.inf)
        arrivals, has_spilled = [], False
        for chunk in _pop_chunks(messages):
            arrivals += self._add_chunk(chunk, settings)
            if self._is_full():
                self._spill()
                has_spilled = True
        return Poll(oldest, arrivals, has_spilled)

    def arrivals(self) -> Iterator[float]:
        return (entry.arrived_at for entry in self._entries.values())

    def burst(self, up_to: float) -> Burst:
        """The changes that arrived up to this time. Their messages stay in the buffer."""
        chosen = {id_: entry for id_, entry in self._entries.items() if entry.arrived_at <= up_to}
        events = [event for entry in chosen.values() for event in entry.events]
        settings = self._load_settings()
        keys = frozenset(key for key in self._changed_keys(events) if not settings.ignores(key))
        since = min((entry.arrived_at for entry in chosen.values()), default=self._clock.time())
        count = sum(event.key in keys for event in events)
        keys |= {event.other_key for event in events if event.other_key and event.key in keys}
        ids = sorted(chosen)
        return Burst(ids, Changes(keys, frozenset(), fingerprint(ids), since, count))

    def delete(self, burst: Burst) -> None:
        self._lease.renew()
        self._queue.delete([self._entries.pop(id_).receipt for id_ in burst.message_ids])

    def _add_chunk(self, messages: list[Message], settings: Settings) -> list[float]:
        """Keeps the changes, and returns when they arrived. The other messages are deleted."""
        arrivals, unreadable, ignored, to_delete = [], [], [], []
        now = self._clock.time()
        for message in messages:
            events = events_or_cause(message)
            if isinstance(events, Cause):
                unreadable.append((message, events))
            elif all(settings.ignores(event.key) for event in events):  # Or S3's test event.
                ignored += events
                to_delete.append(message.receipt)
            else:
                entry = _Entry(message.receipt, min(message.sent_at, now), events, _memory(events))
                self._entries[message.id] = entry
                self._other_receipts.discard(message.receipt)
                arrivals.append(entry.arrived_at)
        for message, cause in unreadable:
            if self._unreadable.dead_letter(message, cause):
                to_delete.append(message.receipt)
        # Nothing is invalidated for an ignored key, so its ETag is forgotten. Otherwise an upload
        # of the same content would be skipped after the key has left `ignore`.
        self._changed_keys([evolve(event, etag=None) for event in ignored])
        if unreadable:  # Any key may have changed.
            self._etags.note_event_gap()
        self._queue.delete(to_delete)
        self._other_receipts.difference_update(to_delete)
        return arrivals

    def _is_full(self) -> bool:
        events = sum(len(entry.events) for entry in self._entries.values())
        key_memory = sum(entry.key_memory for entry in self._entries.values())
        return events >= MAX_EVENTS or key_memory >= MAX_KEY_MEMORY

    def _spill(self) -> None:
        burst = self.burst(up_to=math.inf)
        self._backlog.add(burst.changes)
        self.delete(burst)

    def _changed_keys(self, events: list[ObjectEvent]) -> frozenset[str]:
        skip_identical = self._load_settings().skip_identical
        return self._etags.changed_keys(
            events, skip_identical=skip_identical, renew_lease=self._lease.renew
        )


def _pop_chunks(messages: list[Message]) -> Iterator[list[Message]]:
    messages.reverse()
    while messages:
        chunk, size = [], 0
        while messages and size < CHUNK_CHARACTERS:
            chunk.append(messages.pop())
            size += len(chunk[-1].body)
        yield chunk


def _memory(events: list[ObjectEvent]) -> int:
    return sum(memory_size(key) for each in events for key in (each.key, each.other_key) if key)
