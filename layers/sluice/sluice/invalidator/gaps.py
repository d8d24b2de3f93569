"""Invalidates the whole site when changes may have been missed, since nothing says which ones.

That happens when messages are about to expire, after EventBridge has been switched on, and when a
flush cannot see every change. The whole site is added to the backlog, and is sent from there.
"""

import logging
from collections.abc import Sequence

from attrs import evolve, frozen

from sluice.invalidator import state
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.changes import whole_bucket
from sluice.invalidator.eventbridge import BucketEvents
from sluice.invalidator.identical import EtagCache
from sluice.ports import Clock, Depth, Store

MAY_EXPIRE_AFTER = 12 * 86400  # The queue keeps a message for 14 days.
MAX_VISIBILITY_TIMEOUT = 15 * 60 + 5  # Messages stay in flight until just after a run's deadline.

log = logging.getLogger(__name__)


@frozen
class Gaps:
    _store: Store
    _clock: Clock
    _distribution_ids: Sequence[str]

    def check_queue_age(self, depth: Depth) -> float | None:
        """Returns since when messages have been waiting, or None if the queue is empty."""
        now = self._clock.time()
        since = state.health(self._store).get().queued_since
        if since is not None and now - since >= MAY_EXPIRE_AFTER:
            self._add_whole_site("Changes have waited so long that their messages may expire")
            self.set_queued_since(now)
            return now
        if (since is not None) != bool(depth.total):
            since = now if since is None else None
            self.set_queued_since(since)
        return since

    def set_queued_since(self, since: float | None) -> None:
        state.health(self._store).update(lambda old: evolve(old, queued_since=since))

    def note_unreleased_messages(self) -> None:
        """A run was killed, or its release failed, so its messages are still in flight."""
        self._set_in_flight_until(self._clock.time() + MAX_VISIBILITY_TIMEOUT)

    def catch_up(self, events: BucketEvents) -> None:
        if (due := events.catch_up_at()) <= self._clock.time():
            self._add_whole_site("Uploads sent no events until EventBridge had started")
            events.finish_catch_up(due)

    def cover_for_flush(self, events: BucketEvents) -> None:
        """An ordinary run can wait for these changes to show up, but a flush cannot."""
        if events.are_off():
            self._add_whole_site("The bucket's EventBridge notifications are switched off")
        elif state.health(self._store).get().in_flight_until > self._clock.time():
            self._add_whole_site("Messages that an earlier run received may still be in flight")
            self._set_in_flight_until(0.0)

    def _set_in_flight_until(self, until: float) -> None:
        state.health(self._store).update(lambda old: evolve(old, in_flight_until=until))

    def _add_whole_site(self, reason: str) -> None:
        log.warning("The whole site will be invalidated", extra={"cause": reason})
        EtagCache(self._store, self._clock).note_event_gap()
        Backlog(self._store, self._distribution_ids).add(whole_bucket(self._clock.time()))
