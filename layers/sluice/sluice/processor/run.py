"""One batch from the job queue.

The mapping deletes every message that is not returned from here, so one is left out only after its
job is done, or its letter is sent.
"""

import logging
from collections.abc import Sequence

from sluice.jobs.batch import visibility_timeouts, work_through
from sluice.ports import Message, is_fifo
from sluice.processor import alerts
from sluice.processor.handling import Batch
from sluice.processor.ports import Deliver, Ports

log = logging.getLogger(__name__)


def run(ports: Ports, deliver: Deliver, messages: Sequence[Message], deadline: float) -> list[str]:
    """Returns the ids of the messages that must stay in the queue."""
    batch = Batch(ports, deliver, deadline)
    due = work_through(messages, batch.handle, is_fifo=is_fifo(ports.queue))
    with batch.if_possible("put messages back"):
        ports.queue.set_visibility(visibility_timeouts(messages, due, ports.clock.time()))
    with batch.if_possible("leave the gate and report on the API"):
        alerts.tell_of_the_api(ports, batch.gate, batch.gate.leave())
    with batch.if_possible("warn of old jobs"):
        alerts.tell_of_old_jobs(ports, messages)
    with batch.if_possible("warn of changed records"):
        alerts.tell_of_changed_record(ports, batch.changed_key)
    log.info("Finished a batch", extra={"counts": batch.counts})
    for name in ("Delivered", "DeadLettered", "ChangedNotSent", "Faults"):
        if batch.counts[name]:
            ports.measure(name, "Count", batch.counts[name])
    return list(due)
