"""Records an invalidation in the log, in the metrics and in the table."""

import logging

from attrs import asdict, evolve

from sluice.invalidator import state
from sluice.invalidator.state import Invalidation
from sluice.invalidator.urls import MAX_PATH
from sluice.masking import masked_text
from sluice.ports import Measure, Store

MAX_STORED_PATHS = 50  # A path has up to 4,000 characters, and a DynamoDB item holds 400 KB.

log = logging.getLogger(__name__)


def record(store: Store, measure: Measure, sent: Invalidation, oldest_change: float) -> None:
    masked = evolve(sent, paths=[masked_text(path, MAX_PATH) for path in sent.paths])
    log.info("Invalidated", extra={"invalidation": asdict(masked)})
    measure("Invalidations", "Count", 1)
    measure("Changes", "Count", sent.changes)
    measure("Paths", "Count", sent.path_count)
    measure("Delay", "Seconds", sent.at - oldest_change)
    shortened = evolve(sent, paths=sent.paths[:MAX_STORED_PATHS])
    state.latest_invalidation(store, sent.distribution).update(lambda _: shortened)
