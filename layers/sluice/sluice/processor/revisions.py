"""Tells a repeat of a record from a changed record, where `idempotency_key` gives both one key."""

import hashlib

from attrs import frozen

from sluice.jobs.job import Job
from sluice.jobs.keys import digest
from sluice.processor.state import Revision

MOST_SOURCES = 20


@frozen
class RepeatedKey:
    """The record's key had been delivered for another message or row."""

    answer: str
    """That delivery's `Revision.answer`."""

    def __str__(self) -> str:
        return "RepeatedKey"


def content_of(job: Job) -> str:
    """The digest ignores the spacing of JSON and the order of its fields."""
    try:
        return digest(job.data)
    except RecursionError:
        return hashlib.sha256(job.body if isinstance(job.body, bytes) else b"").hexdigest()


def is_change(latest: Revision, content: str, source: str) -> bool:
    return latest.content not in ("", content) and source not in latest.sources


def key_for_change(key: str, latest: Revision, content: str) -> str:
    """An API refuses a key that comes with another body, and drops one that it has seen.

    A record can change and change back, so the new key also depends on the delivery before it.
    That includes its source, because the plain key is used again once it has been forgotten.
    """
    return f"{key}.{digest([latest.sent_as, latest.sources[-1:], content])[:16]}"


def after_delivery(
    latest: Revision, content: str, sent_as: str, source: str, answer: str = ""
) -> Revision:
    sources = (*latest.sources, source)[-MOST_SOURCES:]
    return Revision(content, sent_as, sources, answer)
