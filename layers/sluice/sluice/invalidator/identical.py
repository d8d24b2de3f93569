"""`skip_identical`: an upload is no change if its ETag is the last one seen for its key.

Three rules keep that from leaving a URL stale:

- An event older than the last one seen is always a change. If A, B, A arrive as A, A, B, the
  second A is skipped, and B then invalidates after all three have happened.
- What was seen is saved before the request is sent. Otherwise, after a kill between the two, a
  later A would be skipped while B's repeated request created nothing.
- An ETag is not trusted if it was seen before the last event gap: a time in which events were
  lost, or were not recorded here.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from attrs import frozen

from sluice import records
from sluice.invalidator import state
from sluice.invalidator.state import EventGap, LastSeen
from sluice.ports import Clock, Store
from sluice.uploads import ObjectEvent

ETAG_TTL = 90 * 86400
KEYS_PER_BATCH = 1000


def compare(event: ObjectEvent, seen: LastSeen | None, gap_until: float) -> tuple[bool, LastSeen]:
    """Returns whether the event is a change, and what to store for its key afterwards."""
    sequencer = event.sequencer or 0
    if seen and sequencer < seen.sequencer:
        return True, seen
    if not (seen and seen.at > gap_until and event.etag and event.etag == seen.etag):
        return True, LastSeen(event.etag, sequencer, event.at or 0.0, was_change=True)
    if sequencer == seen.sequencer:  # A duplicate of the event gets the same answer.
        return seen.was_change, seen
    return False, LastSeen(event.etag, sequencer, event.at or 0.0, was_change=False)


@frozen
class EtagCache:
    store: Store
    clock: Clock

    def note_event_gap(self) -> None:
        """Events may have gone unrecorded, so no ETag that was seen until now is trusted."""
        now = self.clock.time()
        state.event_gap(self.store).update(lambda gap: EventGap(max(gap.until, now)))

    def changed_keys(
        self, events: list[ObjectEvent], *, skip_identical: bool, renew_lease: Callable[[], None]
    ) -> frozenset[str]:
        if not events:
            return frozenset()
        if not skip_identical or any(event.sequencer is None for event in events):
            self.note_event_gap()
            return frozenset(event.key for event in events)

        histories = defaultdict(list)
        for event in sorted(events, key=lambda event: event.sequencer or 0):
            histories[state.last_seen_key(event.bucket, event.key)].append(event)
        names, gap_until = list(histories), state.event_gap(self.store).get().until
        changed: set[str] = set()
        for start in range(0, len(names), KEYS_PER_BATCH):
            batch = {name: histories[name] for name in names[start : start + KEYS_PER_BATCH]}
            changed.update(self._record(batch, gap_until, renew_lease))
        return frozenset(changed)

    def _record(
        self,
        histories: dict[str, list[ObjectEvent]],
        gap_until: float,
        renew_lease: Callable[[], None],
    ) -> Iterable[str]:
        texts, changed = self.store.load_many(list(histories)), []
        for name, history in histories.items():
            seen = records.loads(texts[name], LastSeen) if name in texts else None
            for event in history:
                is_change, seen = compare(event, seen, gap_until)
                if is_change:
                    changed.append(event.key)
            texts[name] = records.dumps(seen)
        renew_lease()
        self.store.save_many(texts, self.clock.time() + ETAG_TTL)
        return changed
