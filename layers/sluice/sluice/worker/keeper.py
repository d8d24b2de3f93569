"""A thread that keeps a batch hidden while it is worked, and deletes what is done."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from sluice.cleanup import cleaning_up
from sluice.jobs.batch import visibility_timeouts
from sluice.masking import masked_error
from sluice.ports import CallFailed, Message
from sluice.worker.ports import Ports
from sluice.worker.put_back import PutBack

LONGEST_HOLD = 12 * 3600 - 10  # SQS counts from the receive, and refuses more.
LONGEST_TICK = 1.0
LONGEST_UNSTARTED = 5.0  # Behind a job that turns out long, the rest go to other workers.

log = logging.getLogger(__name__)


def extension(received_at: float, now: float, visibility: int) -> int:
    """0: it cannot be hidden any longer."""
    return max(int(min(visibility, received_at + LONGEST_HOLD - now)), 0)


class Keeper:
    """Leaving it puts back what was not started, and makes whatever else is left visible again."""

    def __init__(
        self, ports: Ports, put_back: PutBack, messages: Iterable[Message], received_at: float
    ) -> None:
        self._ports, self._put_back, self._received_at = ports, put_back, received_at
        # By receipt, as a job and its copy may be in one batch.
        self._held = {message.receipt: message for message in messages}
        self._waiting = dict(self._held)
        """Neither started nor offered to be put back."""
        self._done: list[Message] = []
        self._claim: str | None = None
        self._extended_at = received_at
        # Held during calls, so that an extension cannot land after a back-off and undo it.
        self._lock, self._is_over = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._is_over.set()
        self._thread.join()
        with cleaning_up(error, "settle the batch"):
            self._send_back(self._waiting.values())
            self._delete_done()
            with _logged("make unfinished jobs visible again"):
                self._ports.queue.release(list(self._held))

    def put_back(self, messages: Iterable[Message]) -> None:
        """Those that cannot be put back stay in the batch."""
        with self._lock:
            self._send_back(messages)

    def withdraw(self, message: Message) -> None:
        """Undoes `start`, for a job whose function was never called."""
        with self._lock:
            self._waiting[message.receipt] = message

    def start(self, message: Message) -> bool:
        """False: it has been put back."""
        with self._lock:
            self._waiting.pop(message.receipt, None)
            return message.receipt in self._held

    def settle(self, message: Message, due: float | None) -> None:
        """`due`: when it should come back. None: never."""
        with self._lock:
            del self._held[message.receipt]
            if due is None:
                self._done.append(message)
                return
            now = self._ports.clock.time()
            [(receipt, seconds)] = visibility_timeouts([message], {message.id: due}, now).items()
            with _logged("delay a retry"):
                self._ports.queue.set_visibility(
                    {receipt: extension(self._received_at, now, seconds)}
                )

    @contextmanager
    def claiming(self, key: str) -> Iterator[None]:
        self._claim = key
        try:
            yield
        finally:
            with self._lock:
                self._claim = None

    def tick(self) -> None:
        ports = self._ports
        with self._lock:
            now = ports.clock.time()
            if now - self._extended_at >= ports.visibility / 3:
                self._extend(now)
            if now - self._received_at >= LONGEST_UNSTARTED:
                self._send_back(self._waiting.values())
            self._delete_done()

    def _keep(self) -> None:
        while not self._is_over.wait(min(self._ports.visibility / 6, LONGEST_TICK)):
            self.tick()

    def _extend(self, now: float) -> None:
        ports = self._ports
        if seconds := extension(self._received_at, now, ports.visibility):
            with _logged("keep a job hidden"):
                ports.queue.set_visibility(dict.fromkeys(self._held, seconds))
                self._extended_at = now
        else:
            log.error("SQS hides a message for 12 hours at most, so this job may run twice.")
            self._extended_at = now
        if ports.claims and self._claim:
            with _logged("keep a job's claim"):
                ports.claims.extend(self._claim, ports.visibility)

    def _send_back(self, messages: Iterable[Message]) -> None:
        # Each is offered once: a send that failed may have made a copy all the same.
        if offered := [each for each in messages if each.receipt in self._waiting]:
            for message in offered:
                del self._waiting[message.receipt]
            self._done += [self._held.pop(each.receipt) for each in self._put_back.send(offered)]
            self._delete_done()  # At once: until then, a kill leaves each job in the queue twice.

    def _delete_done(self) -> None:
        with _logged("delete jobs that are done, so they may run again"):
            self._ports.queue.delete([message.receipt for message in self._done])
            self._done.clear()


@contextmanager
def _logged(purpose: str) -> Iterator[None]:
    try:
        yield
    except CallFailed as error:
        log.warning("Could not %s. %s", purpose, masked_error(error))
