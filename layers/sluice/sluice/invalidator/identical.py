"""`skip_identical`: an upload is no change if its ETag is the last one seen for its key.

Three rules keep that from leaving a URL stale:

- An event older than the last one seen is always a change. If A, B, A arrive as A, A, B, the
  second A is skipped, and B then invalidates after all three have happened.
- What was seen is saved before the request is sent. Otherwise, after a kill between the two, a
  later A would be skipped while B's repeated request created nothing.
- Nothing is trusted that was seen before events last went by unrecorded.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from attrs import frozen

from sluice import records
from sluice.ports import Clock, Store
from sluice.uploads import ObjectEvent

KEEP_FOR = 90 * 86400
KEYS_PER_STEP = 1000


@records.stored("seen-object")
@frozen
class Seen:
    etag: str | None
    sequencer: int
    at: float
    was_change: bool


@records.stored("event-gap")
@frozen
class Blind:
    until: float = 0.0


def judge(event: ObjectEvent, seen: Seen | None, blind_until: float) -> tuple[bool, Seen]:
    """Whether the event is a change, and what to remember afterwards."""
    sequencer = event.sequencer or 0
    if seen and sequencer < seen.sequencer:
        return True, seen
    if not (seen and seen.at > blind_until and event.etag and event.etag == seen.etag):
        return True, Seen(event.etag, sequencer, event.at or 0.0, was_change=True)
    if sequencer == seen.sequencer:  # The same event again keeps its verdict.
        return seen.was_change, seen
    return False, Seen(event.etag, sequencer, event.at or 0.0, was_change=False)


@frozen
class Ledger:
    store: Store
    clock: Clock

    def lose_track(self) -> None:
        now = self.clock.time()
        self._blind.update(lambda blind: Blind(max(blind.until, now)))

    def changed_keys(
        self, events: list[ObjectEvent], *, skip_identical: bool, renew_lease: Callable[[], None]
    ) -> frozenset[str]:
        if not events:
            return frozenset()
        if not skip_identical or any(event.sequencer is None for event in events):
            self.lose_track()
            return frozenset(event.key for event in events)

        histories = defaultdict(list)
        for event in sorted(events, key=lambda event: event.sequencer or 0):
            histories[f"seen#{event.bucket}/{event.key}"].append(event)
        names, blind_until = list(histories), self._blind.get().until
        changed: set[str] = set()
        for start in range(0, len(names), KEYS_PER_STEP):
            step = {name: histories[name] for name in names[start : start + KEYS_PER_STEP]}
            changed.update(self._record(step, blind_until, renew_lease))
        return frozenset(changed)

    def _record(
        self,
        histories: dict[str, list[ObjectEvent]],
        blind_until: float,
        renew_lease: Callable[[], None],
    ) -> Iterable[str]:
        texts, changed = self.store.load_many(list(histories)), []
        for name, history in histories.items():
            seen = records.loads(texts[name], Seen) if name in texts else None
            for event in history:
                is_change, seen = judge(event, seen, blind_until)
                if is_change:
                    changed.append(event.key)
            texts[name] = records.dumps(seen)
        renew_lease()
        self.store.save_many(texts, self.clock.time() + KEEP_FOR)
        return changed

    @property
    def _blind(self) -> records.Record[Blind]:
        return records.Record(self.store, "blind", Blind)
