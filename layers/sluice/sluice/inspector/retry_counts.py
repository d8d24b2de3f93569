"""Counts a letter's retries without adding anything to the message.

Before a letter is sent back, its new count is saved under the fingerprint of its content. If a
letter with that fingerprint is collected later, it takes one saved count. Letters with equal
content cannot be told apart, so they share one record, which holds a count for each of them.
"""

from collections import Counter

from attrs import evolve

from sluice.inspector.envelopes import Envelope
from sluice.inspector.state import RetryCounts

# A function with both a dead-letter queue and a failure destination makes two letters from one
# failure. The second is expected within this many seconds of the first.
DUPLICATE_WINDOW = 600.0


def add(counts: RetryCounts, retries: int) -> RetryCounts:
    return evolve(counts, by_retries=dict(Counter(counts.by_retries) + Counter([retries])))


def with_origin(counts: RetryCounts, group_id: str, now: float) -> RetryCounts:
    origins = Counter(counts.origins) + Counter([group_id])
    return evolve(counts, origins=dict(origins), sent_at=now)


def take_origin(counts: RetryCounts) -> tuple[str, RetryCounts]:
    """Returns the group that a newly collected letter was retried from, or ""."""
    origin = next(reversed(counts.origins), "")
    return origin, evolve(counts, origins=dict(Counter(counts.origins) - Counter([origin])))


def take(counts: RetryCounts, envelope: Envelope, now: float) -> tuple[int, RetryCounts]:
    """Returns a newly collected letter's count of retries, and the counts that remain.

    A retry that succeeds leaves its count behind. The letter takes the highest count, so that such
    a leftover can never give it an extra retry.
    """
    is_duplicate = envelope.is_from_lambda and now - counts.taken_at < DUPLICATE_WINDOW
    retries = max(counts.by_retries, default=counts.last_taken if is_duplicate else 0)
    remaining = Counter(counts.by_retries) - Counter([retries])
    taken_at = now if counts.by_retries else counts.taken_at
    return retries, evolve(
        counts, by_retries=dict(remaining), last_taken=retries, taken_at=taken_at
    )
