"""Takes messages from the change queue, and holds them in flight until their change is safe."""

import logging
import math
import re
from collections.abc import Callable, Iterator
from typing import Self

from attrs import evolve, frozen

from sluice.cleanup import cleaning_up
from sluice.invalidator import flush, watch
from sluice.invalidator.backlog import Backlog
from sluice.invalidator.burst import Span, cut_at, due_at
from sluice.invalidator.changes import Changes, fingerprint, memory_size
from sluice.invalidator.identical import Ledger
from sluice.invalidator.ports import Ports
from sluice.invalidator.settings import Settings
from sluice.lease import Lease
from sluice.letters import Cause
from sluice.masking import masked_error
from sluice.ports import CallFailed, Message
from sluice.uploads import ObjectEvent, Unreadable, read_events

MAX_HELD = 25_000  # Events. Each costs a kilobyte, and SQS allows about 120,000 messages in flight.
MAX_HELD_BYTES = 24_000_000  # Of their keys, in memory.
STEP_CHARACTERS = 4_000_000  # Of bodies, read between two looks at those limits.
CALM_POLLS = 2  # Even a long poll can come back empty on a queue that is not.
LONGEST_POLL = 5  # Between polls a run notices a flush, and new settings.
TIME_TO_SEND = 180.0  # Kept back from the invocation to list, send and delete.
TIME_TO_SET_ASIDE = 30.0  # For unreadable messages. The rest of them wait for the next run.

_BUCKET_NAME = re.compile(r"[A-Za-z0-9._-]{1,255}")

log = logging.getLogger(__name__)


@frozen
class Held:
    receipt: str
    sent_at: float
    events: list[ObjectEvent]
    size: int


@frozen
class Burst:
    message_ids: list[str]
    changes: Changes


class Intake:
    """Leaving it makes whatever was not acknowledged visible again."""

    def __init__(
        self,
        ports: Ports,
        settings: Callable[[], Settings],
        lease: Lease,
        backlog: Backlog,
        deadline: float,
        *,
        flushing: bool,
    ) -> None:
        self._ports, self._settings, self._lease, self._backlog = ports, settings, lease, backlog
        self._ledger = Ledger(ports.store, ports.clock)
        now = ports.clock.time()
        self._deadline = deadline
        self._stop_at = deadline - min(TIME_TO_SEND, (deadline - now) / 4)
        self._flush_at = now if flushing else None
        self._held: dict[str, Held] = {}
        self._unsettled: set[str] = set()
        """The receipts of messages that are neither held nor deleted."""
        self._seconds_setting_aside = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, first: BaseException | None, __: object) -> None:
        receipts = [held.receipt for held in self._held.values()]
        with cleaning_up(first, "put the changes back"):
            try:
                self._ports.queue.release([*receipts, *self._unsettled])
            except CallFailed as error:
                with cleaning_up(error, "note that changes stay hidden"):
                    watch.note_hidden(self._ports)
                raise

    @property
    def waiting_since(self) -> float | None:
        return min((held.sent_at for held in self._held.values()), default=None)

    @property
    def is_flushing(self) -> bool:
        return self._flush_at is not None

    def gather(self) -> Burst | None:
        """Wait until something is due. None: time ran out first, and the next run carries on."""
        clock = self._ports.clock
        began_at = clock.time()
        span = Span().including([held.sent_at for held in self._held.values()])
        calm, has_stored = 0, False
        while calm < CALM_POLLS and clock.time() < self._stop_at:
            self._lease.renew()
            if self._flush_at is None and flush.is_requested(self._ports):
                self._flush_at = clock.time()
            settings = self._settings()
            messages = self._poll(until=due_at(span, settings, self._flush_at))
            self._unsettled.update(message.receipt for message in messages)
            oldest = min((message.sent_at for message in messages), default=math.inf)
            for step in _emptying(messages):
                span = span.including(self._sort(step, settings))
                if self._is_full():
                    self._store_held()
                    has_stored = True
            # Uploads that are still coming in must not put off what is due, but a backlog is read
            # to its end.
            horizon = max(due_at(span, settings, self._flush_at), began_at)
            caught_up = oldest > horizon
            calm = calm + 1 if caught_up and clock.time() >= horizon else 0

        now, settings = clock.time(), self._settings()
        if has_stored or self.is_flushing:
            return self._burst(up_to=math.inf)
        if now < due_at(span, settings, None):
            return None
        return self._burst(cut_at((h.sent_at for h in self._held.values()), now, settings.quiet))

    def acknowledge(self, burst: Burst) -> None:
        self._lease.renew()
        self._ports.queue.delete([self._held.pop(id_).receipt for id_ in burst.message_ids])

    def has_time(self) -> bool:
        return self._ports.clock.time() < self._stop_at

    def _is_full(self) -> bool:
        held = self._held.values()
        events, size = sum(len(each.events) for each in held), sum(each.size for each in held)
        return events >= MAX_HELD or size >= MAX_HELD_BYTES

    def _poll(self, until: float) -> list[Message]:
        now = self._ports.clock.time()
        return self._ports.queue.receive(
            wait=math.ceil(min(max(until - now, 1), LONGEST_POLL)),
            visibility_timeout=math.ceil(self._deadline - now) + LONGEST_POLL,
        )

    def _sort(self, messages: list[Message], settings: Settings) -> list[float]:
        """Hold the changes and dispose of the rest. Returns when the changes arrived."""
        arrivals, unreadable, ignored, finished = [], [], [], []
        now = self._ports.clock.time()
        for message in messages:
            try:
                events = _events_in(message.body)
            except Exception as error:  # Whatever one message does, the others go on.
                unreadable.append((message, Cause("unreadable", masked_error(error))))
                continue
            if all(settings.ignores(event.key) for event in events):  # The test event has none.
                ignored += events
                finished.append(message.receipt)
            else:
                arrivals.append(min(message.sent_at, now))
                self._held[message.id] = Held(message.receipt, arrivals[-1], events, _size(events))
                self._unsettled.discard(message.receipt)
        finished += [each.receipt for each, cause in unreadable if self._set_aside(each, cause)]
        # They may stop being ignored, and nothing was invalidated for what they hold now.
        self._changed_keys([evolve(event, etag=None) for event in ignored])
        if unreadable:
            self._ledger.lose_track()
        self._ports.queue.delete(finished)
        self._unsettled.difference_update(finished)
        return arrivals

    def _set_aside(self, message: Message, cause: Cause) -> bool:
        ports = self._ports
        if self._seconds_setting_aside >= TIME_TO_SET_ASIDE:
            return False
        self._lease.renew()
        now = ports.clock.time()
        try:
            ports.dead_letters.send(message, ports.queue, cause, now)
        except Exception as error:
            extra = {"message_id": message.id, "cause": masked_error(error)}
            log.error("An unreadable message stays queued", extra=extra)
            return False
        finally:
            self._seconds_setting_aside += ports.clock.time() - now
        log.warning("Set a message aside", extra={"message_id": message.id, "cause": cause.detail})
        return True

    def _store_held(self) -> None:
        burst = self._burst(up_to=math.inf)
        self._backlog.add(burst.changes)
        self.acknowledge(burst)

    def _burst(self, up_to: float) -> Burst:
        chosen = {id_: held for id_, held in self._held.items() if held.sent_at <= up_to}
        events = [event for held in chosen.values() for event in held.events]
        settings = self._settings()
        keys = frozenset(key for key in self._changed_keys(events) if not settings.ignores(key))
        since = min((held.sent_at for held in chosen.values()), default=self._ports.clock.time())
        count = sum(event.key in keys for event in events)
        keys |= {event.other_key for event in events if event.other_key and event.key in keys}
        ids = sorted(chosen)
        return Burst(ids, Changes(keys, frozenset(), fingerprint(ids), since, count))

    def _changed_keys(self, events: list[ObjectEvent]) -> frozenset[str]:
        return self._ledger.changed_keys(
            events, skip_identical=self._settings().skip_identical, renew_lease=self._lease.renew
        )


def _emptying(messages: list[Message]) -> Iterator[list[Message]]:
    """A step at a time. It empties the list, so that large bodies are freed once they are read."""
    messages.reverse()
    while messages:
        step, size = [], 0
        while messages and size < STEP_CHARACTERS:
            step.append(messages.pop())
            size += len(step[-1].body)
        yield step


def _events_in(body: str) -> list[ObjectEvent]:
    events = read_events(body)
    # The name becomes part of a key in the table, where a bad one would fail the whole burst.
    if not all(_BUCKET_NAME.fullmatch(event.bucket) for event in events):
        raise Unreadable("The body is not an S3 event: no bucket can have that name")
    return events


def _size(events: list[ObjectEvent]) -> int:
    return sum(memory_size(key) for each in events for key in (each.key, each.other_key) if key)
