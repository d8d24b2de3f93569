"""`sluice.work`. Its imports are deferred, so that importing `sluice` does not import boto3."""

from collections.abc import Callable
from threading import Event
from typing import TYPE_CHECKING

from sluice.jobs.job import Job

if TYPE_CHECKING:
    from boto3 import Session


def work(
    queue: str,
    function: Callable[[Job], object],
    *,
    dead_letter_queue: str | None = None,
    max_attempts: int = 8,
    retry_delay: float | str = 10.0,
    idempotency_table: str | None = None,
    idempotency_key: str = "",
    session: "Session | None" = None,
    stop: Event | None = None,
) -> None:
    """Run `function` on each message of a queue, which is given by its name, URL or ARN.

    It returns once `stop` is set, or on SIGTERM or SIGINT, after finishing the current job.
    See docs/worker.md.
    """
    from sluice.worker import run, signals, wiring

    ports, policy = wiring.connect(
        queue,
        session,
        dead_letter_queue,
        idempotency_table,
        run.Policy(max_attempts, retry_delay, idempotency_key),
    )
    with signals.stopping(stop or Event()) as stopped:
        run.run(ports, policy, function, stopped)
