"""Polls the change queue for as long as the debounce rule says to wait."""

import math
from collections.abc import Callable

from attrs import evolve

from sluice.invalidator import debounce, flush
from sluice.invalidator.buffer import Buffer, Burst
from sluice.invalidator.settings import Settings
from sluice.lease import Lease
from sluice.ports import Clock, Queue, Store

LONGEST_POLL = 5  # Seconds. A run notices a flush and new settings only between two polls.
TIME_TO_SEND = 180.0  # The end of an invocation is reserved for listing, sending and deleting.


class Poller:
    def __init__(
        self,
        queue: Queue,
        store: Store,
        clock: Clock,
        lease: Lease,
        load_settings: Callable[[], Settings],
        deadline: float,
        *,
        is_flush: bool,
    ) -> None:
        self._queue, self._store, self._clock = queue, store, clock
        self._lease, self._load_settings, self._deadline = lease, load_settings, deadline
        now = clock.time()
        self._time_limit = deadline - min(TIME_TO_SEND, (deadline - now) / 4)
        self._flush_at = now if is_flush else None

    def wait_for_burst(self, buffer: Buffer) -> Burst | None:
        """Returns the burst to send, or None if the changes must wait for the next run."""
        window = debounce.open_window(
            list(buffer.arrivals()), self._clock.time(), self._time_limit, self._flush_at
        )
        while True:
            if window.is_open:
                self._lease.renew()
                window = evolve(window, flush_at=self._check_for_flush())
            now, settings = self._clock.time(), self._load_settings()
            match debounce.decide(window, buffer.arrivals(), settings, now):
                case debounce.WaitUntil(at):
                    poll = self._poll(buffer, settings, until=at)
                    window = debounce.after_poll(window, poll, settings, self._clock.time())
                case debounce.SendNow(up_to):
                    return buffer.burst(up_to)
                case debounce.LeaveForNextRun():
                    return None

    def may_continue(self) -> bool:
        """A flush ends the run after one burst, and so does the time limit."""
        return self._flush_at is None and self._clock.time() < self._time_limit

    def _check_for_flush(self) -> float | None:
        if self._flush_at is None and flush.is_requested(self._store, self._clock):
            self._flush_at = self._clock.time()
        return self._flush_at

    def _poll(self, buffer: Buffer, settings: Settings, until: float) -> debounce.Poll:
        now = self._clock.time()
        messages = self._queue.receive(
            wait=math.ceil(min(max(until - now, 1), LONGEST_POLL)),
            # The messages stay in flight until just after this invocation must have ended.
            visibility_timeout=math.ceil(self._deadline - now) + LONGEST_POLL,
        )
        return buffer.add(messages, settings)
