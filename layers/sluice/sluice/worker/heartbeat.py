"""The visibility heartbeat: a thread that keeps a batch in flight while the worker runs its jobs.

On each beat, it extends the visibility timeout of the batch and the claim on the running job, if
they are due. It also requeues jobs that have waited too long to start, and deletes finished ones.
"""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from sluice.cleanup import cleaning_up
from sluice.jobs.batch import visibility_timeouts
from sluice.masking import masked_error
from sluice.ports import CallFailed, Claims, Clock, Message, Queue
from sluice.worker.requeue import Requeuer

MAX_IN_FLIGHT_SECONDS = 12 * 3600 - 10  # SQS allows 12 hours, counted from the receive.
MAX_BEAT_INTERVAL = 1.0
REQUEUE_AFTER = 5.0  # If one job runs this long, the jobs behind it go to other workers.

log = logging.getLogger(__name__)


def allowed_timeout(received_at: float, now: float, wanted: int) -> int:
    """The wanted visibility timeout, cut to what SQS still allows. That is 0 after 12 hours."""
    return max(int(min(wanted, received_at + MAX_IN_FLIGHT_SECONDS - now)), 0)


class Heartbeat:
    """A context manager for one batch.

    On exit it requeues the jobs that were never started, deletes the finished ones, and makes all
    the others visible again.
    """

    def __init__(
        self,
        queue: Queue,
        clock: Clock,
        claims: Claims | None,
        requeuer: Requeuer,
        messages: Iterable[Message],
        visibility_timeout: int,
    ) -> None:
        self._queue, self._clock, self._claims, self._requeuer = queue, clock, claims, requeuer
        self._timeout = visibility_timeout
        self._received_at = self._extended_at = clock.time()
        # The key is the receipt, because a job and its requeued copy have the same id.
        self._in_flight = {message.receipt: message for message in messages}
        self._requeueable = dict(self._in_flight)
        self._to_delete: list[Message] = []
        self._claim_key: str | None = None
        # The lock is held during calls to SQS, so that an extension cannot undo a retry's delay.
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._beat_until_stopped, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._stopped.set()
        self._thread.join()
        with cleaning_up(error, "finish the batch"):
            self._requeue(self._requeueable.values())
            self._delete_finished()
            with _warn_on_failure("make unfinished jobs visible again"):
                self._queue.release(list(self._in_flight))

    def requeue(self, messages: Iterable[Message]) -> None:
        """A message that cannot be requeued stays in the batch."""
        with self._lock:
            self._requeue(messages)

    def try_start(self, message: Message) -> bool:
        """Marks the job as started and returns True, unless it has already been requeued."""
        with self._lock:
            self._requeueable.pop(message.receipt, None)
            return message.receipt in self._in_flight

    def undo_start(self, message: Message) -> None:
        """Lets a job be requeued after all, because its function was never called."""
        with self._lock:
            self._requeueable[message.receipt] = message

    def finish(self, message: Message, retry_at: float | None) -> None:
        """The message becomes visible again at `retry_at`. With no such time, it is deleted."""
        with self._lock:
            del self._in_flight[message.receipt]
            if retry_at is None:
                self._to_delete.append(message)
                return
            now = self._clock.time()
            timeouts = visibility_timeouts([message], {message.id: retry_at}, now)
            seconds = allowed_timeout(self._received_at, now, timeouts[message.receipt])
            with _warn_on_failure("delay a retry"):
                self._queue.set_visibility({message.receipt: seconds})

    @contextmanager
    def extending_claim(self, key: str) -> Iterator[None]:
        """While the block runs, the idempotency claim on `key` is extended with the batch."""
        self._claim_key = key
        try:
            yield
        finally:
            with self._lock:
                self._claim_key = None

    def beat(self) -> None:
        with self._lock:
            now = self._clock.time()
            if now - self._extended_at >= self._timeout / 3:
                self._extend(now)
            if now - self._received_at >= REQUEUE_AFTER:
                self._requeue(self._requeueable.values())
            self._delete_finished()

    def _beat_until_stopped(self) -> None:
        while not self._stopped.wait(min(self._timeout / 6, MAX_BEAT_INTERVAL)):
            self.beat()

    def _extend(self, now: float) -> None:
        if seconds := allowed_timeout(self._received_at, now, self._timeout):
            with _warn_on_failure("extend a job's visibility timeout"):
                self._queue.set_visibility(dict.fromkeys(self._in_flight, seconds))
                self._extended_at = now
        else:
            log.error("SQS keeps a message in flight for 12 hours at most. This job may run twice.")
            self._extended_at = now
        if self._claims and self._claim_key:
            with _warn_on_failure("extend a job's claim"):
                self._claims.extend(self._claim_key, self._timeout)

    def _requeue(self, messages: Iterable[Message]) -> None:
        if not (wanted := [each for each in messages if each.receipt in self._requeueable]):
            return
        # Each message is tried only once, because a send that failed may still have made a copy.
        for message in wanted:
            del self._requeueable[message.receipt]
        copied = self._requeuer.send_copies(wanted)
        self._to_delete += [self._in_flight.pop(each.receipt) for each in copied]
        # Until the originals are deleted, a kill would leave each job in the queue twice.
        self._delete_finished()

    def _delete_finished(self) -> None:
        with _warn_on_failure("delete finished jobs, so they may run again"):
            self._queue.delete([message.receipt for message in self._to_delete])
            self._to_delete.clear()


@contextmanager
def _warn_on_failure(purpose: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as error:
        log.warning("Could not %s. %s", purpose, masked_error(error))
