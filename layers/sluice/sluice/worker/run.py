"""The worker's loop: take a few messages, keep them in flight, and run each one.

An attempt is a receive, as there need be no table. These rules keep a job from losing its attempts
before it has started:

- The worker takes several messages only while jobs are short, and it can requeue them as copies.
- A job that cannot be requeued is run, even after a request to stop.
- A kill costs each job that waits in the batch a receive. So only a job's first receive may wait.
"""

import logging
import traceback
from collections.abc import Callable
from threading import Event

from attrs import field, frozen, validators

from sluice.documents import as_json
from sluice.jobs import outcomes
from sluice.jobs.idempotency import NotRun, run_once
from sluice.jobs.job import Failure, GiveUp, Job
from sluice.jobs.keys import chosen_key
from sluice.letters import LABEL, first_id
from sluice.masking import masked_error, masked_lines, masked_text
from sluice.ports import CallFailed, Message
from sluice.settings import seconds as seconds_in
from sluice.worker.heartbeat import Heartbeat
from sluice.worker.ports import Ports
from sluice.worker.requeue import Requeuer, copy_of, restored

POLL_SECONDS = 5  # Also the longest that an idle worker takes to stop.
BATCH_SECONDS = 2.0
LARGEST_BATCH = 10
NEWEST_JOB_WEIGHT = 0.1
LEAST_ATTEMPTS_FOR_BATCHES = 3
SPARE_RECEIVES = 2  # A worker may be killed through no fault of its job.
CLAIM_POLL_SECONDS = 2.0

Function = Callable[[Job], object]

log = logging.getLogger(__name__)


def _as_seconds(value: float | str) -> float:
    return seconds_in(value) if isinstance(value, str) else value


@frozen
class Policy:
    max_attempts: int = field(validator=validators.ge(1))
    retry_delay: float = field(converter=_as_seconds, validator=validators.ge(0))
    key_expression: str = ""


def run(ports: Ports, policy: Policy, function: Function, stop: Event) -> None:
    most, usual_seconds, requeuer = 1, 0.0, Requeuer(ports.queue)
    log.info("Working on %s", ports.queue.url)
    while not stop.is_set():
        try:
            messages = ports.poll(POLL_SECONDS, ports.visibility, most)
        except CallFailed as error:
            log.warning("%s", masked_error(error))
            stop.wait(POLL_SECONDS)
            continue
        most = 1
        if not (batch := _batch_of(messages)):
            continue
        with Heartbeat(
            ports.queue, ports.clock, ports.claims, requeuer, batch, ports.visibility
        ) as heartbeat:
            repeats = [message for message in batch[1:] if message.receives > 1]
            heartbeat.requeue(repeats)
            for message in batch:
                if stop.is_set():
                    heartbeat.requeue(batch)
                if heartbeat.try_start(message):
                    started_at = ports.clock.time()
                    _handle(ports, policy, function, message, heartbeat, stop)
                    usual_seconds = moving_average(usual_seconds, ports.clock.time() - started_at)
        has_receives_to_spare = policy.max_attempts >= LEAST_ATTEMPTS_FOR_BATCHES
        if has_receives_to_spare and requeuer.is_possible and not repeats:
            most = batch_size(usual_seconds) if all(map(copy_of, batch)) else 1
    log.info("Stopped")


def _batch_of(messages: list[Message]) -> list[Message]:
    """Drops duplicates, keeping the newest receipt. The job with the most attempts goes first."""
    distinct = {message.id: message for message in messages}.values()
    return sorted(map(restored, distinct), key=lambda message: -message.receives)


def moving_average(average: float, took: float) -> float:
    """It remembers a long job for a while, so that few jobs are taken only to be requeued."""
    return average + (took - average) * NEWEST_JOB_WEIGHT if average else took


def batch_size(each_took: float) -> int:
    return int(min(max(BATCH_SECONDS / max(each_took, 0.001), 1), LARGEST_BATCH))


def _handle(
    ports: Ports,
    policy: Policy,
    function: Function,
    message: Message,
    heartbeat: Heartbeat,
    stop: Event,
) -> None:
    try:
        if ports.dead_letters and message.receives > policy.max_attempts + SPARE_RECEIVES:
            raise GiveUp(
                "No worker has finished this job. It may be crashing them.", code="crashed"
            )
        result = _once(ports, function, _job(message, policy), heartbeat, stop)
    except Failure as failure:
        result = failure
    if result is NotRun.IN_PROGRESS:
        heartbeat.undo_start(message)
        return
    try:
        seconds = (
            _after_failure(ports, policy, message, result) if isinstance(result, Failure) else None
        )
    except CallFailed as error:
        log.warning("%s stays queued. %s", message.id, masked_error(error))
        seconds = outcomes.deferral(outcomes.wait_after(error), message.receives, ports.jitter())
    heartbeat.finish(message, None if seconds is None else ports.clock.time() + seconds)


def _job(message: Message, policy: Policy) -> Job:
    data = as_json(message.body)
    return Job(
        chosen_key(policy.key_expression, data) if policy.key_expression else first_id(message),
        message.body.encode(),
        data=data,
        attributes={name: a.value for name, a in message.attributes.items() if name != LABEL},
        attempt=message.receives,
    )


def _once(
    ports: Ports, function: Function, job: Job, heartbeat: Heartbeat, stop: Event
) -> NotRun | Failure | None:
    """Returns IN_PROGRESS only if the worker is asked to stop while it waits for the claim."""
    if not ports.claims:
        return _call(function, job)
    key = f"{ports.queue.url.rpartition('/')[2]}/{job.key}"  # Queues may share a table.

    def call() -> Failure | None:
        with heartbeat.extending_claim(key):
            return _call(function, job)

    # The job waits here, because each return to the queue would spend one of its receives.
    while True:
        try:
            result = run_once(ports.claims, key, ports.visibility, call)
            if result is not NotRun.IN_PROGRESS:
                return result
        except CallFailed as error:
            log.warning("The job waits for the idempotency table. %s", masked_error(error))
        if stop.wait(CLAIM_POLL_SECONDS):
            return NotRun.IN_PROGRESS


def _call(function: Function, job: Job) -> Failure | None:
    try:
        outcomes.check_it_ran(function(job))
    except Failure as failure:
        return failure
    except (Exception, SystemExit) as error:
        log.error("The job's function raised\n%s", masked_lines(traceback.format_exc().rstrip()))
        return outcomes.failure_from(error)
    return None


def _after_failure(
    ports: Ports, policy: Policy, message: Message, failure: Failure
) -> float | None:
    failure.reason, attempts = outcomes.excerpt(failure.reason), message.receives
    failure.code = outcomes.excerpt(str(failure.code))
    shown = masked_text(failure.reason, outcomes.MAX_EXCERPT)
    seconds = outcomes.retry_in(
        failure, attempts, policy.max_attempts, policy.retry_delay, ports.jitter()
    )
    if seconds is not None:
        log.warning("%s is tried again in %.0f s: %s", message.id, seconds, shown)
        return seconds
    log.error("%s is given up at attempt %d: %s", message.id, attempts, shown)
    if not ports.dead_letters:
        return outcomes.LONGEST_BACKOFF
    cause = outcomes.cause_of(failure, attempts)
    ports.dead_letters.send(message, ports.queue, cause, ports.clock.time())
    return None
