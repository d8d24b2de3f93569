"""What the inspector stores, and under which keys.

In its table, where `|` separates the partition key from the sort key:

    groups|GROUP                         Group
    letters#GROUP|RETRIES#ORDER#LETTER   Entry: one letter of that group
    seen#LETTER                          Entry: a marker that stops a duplicate being collected
    passes#FINGERPRINT                   RetryCounts
    watched#QUEUE_ARN                    SampledQueue
    digest-pace                          DigestBudget
    lease#inspector, lease#returns       the two leases named below
    incident#KEY                         an incident (sluice/incidents.py)

In the archive bucket:

    letters/LETTER.json                  ArchivedLetter
"""

import hashlib
import json
import re
from typing import Annotated

from attrs import Factory, frozen

from sluice.letters import LABEL
from sluice.records import NOT_STORED, stored, stored_as

ROUND_LEASE = "inspector"
"""This lease lets only one round run at a time."""
RETRY_LEASE = "returns"
"""A round or a `sluice dlq` command must hold this lease to remove letters from the index."""

GROUPS_PREFIX = "groups|"
DIGEST_BUDGET_KEY = "digest-pace"

# The retry count of a letter that its target could never accept. It is above any `max_retries`,
# so every release keeps and lists such a letter, and no round reads it.
UNSENDABLE = 99
# The envelope type of an overflow group whose letters are not retried (overflow.py).
MIXED = "mixed"
# The start of the pattern of an overflow group whose letters may be retried.
OVERFLOW_PATTERN = "overflow:"
# If a message had an attribute of its own with the label's name, the archive keeps it under this.
ORIGINAL_LABEL = f"{LABEL}.original"


@frozen
class Signature:
    """What the letters of a group have in common. The group's id is a hash of it."""

    queue: str
    """The ARN of the dead-letter queue."""
    envelope_type: Annotated[str, stored_as("shape")]
    source: str
    pattern: str
    """A hash of the cause without its variable parts, or else of the body's field names."""
    target: str = ""
    is_transient: bool = False
    is_outcome_unknown: Annotated[bool, stored_as("is_in_doubt")] = False
    has_payload: bool = True

    @property
    def id(self) -> str:
        facts = [self.queue, self.envelope_type, self.source, self.pattern, self.target]
        flags = [self.is_transient, self.is_outcome_unknown, self.has_payload]
        return hashlib.sha256(json.dumps(facts + flags).encode()).hexdigest()[:10]

    @property
    def has_other_causes(self) -> bool:
        return self.pattern.startswith(OVERFLOW_PATTERN)


@frozen
class Notified:
    """The last time that a digest described a group."""

    at: float
    count: int
    """The size of the group at that time. For a sampled group, it is the depth of the queue."""
    was_out_of_retries: Annotated[bool, stored_as("of_last_retry")] = False


@stored("letter-group")
@frozen
class Group:
    signature: Annotated[Signature, stored_as("kind")]
    cause: str
    """The masked cause of its first letter. It is empty if that letter gives none."""
    sample: str
    """The masked start of its first letter's payload."""
    first_seen: float
    last_seen: float
    by_retries: dict[int, int] = Factory(dict)
    """How many letters it holds, by how often each has been retried."""
    retried: Annotated[int, stored_as("returned")] = 0
    """How many times a letter has left it to be retried."""
    notified: Annotated[Notified | None, stored_as("told")] = None
    rows: Annotated[tuple[tuple[str, int], ...], NOT_STORED] = ()
    """The file and row number of its first few letters. They change as letters are retried."""

    @property
    def id(self) -> str:
        return self.signature.id

    @property
    def count(self) -> int:
        return sum(self.by_retries.values())

    @property
    def unsendable(self) -> int:
        return self.by_retries.get(UNSENDABLE, 0)


@stored("letter-entry")
@frozen
class Entry:
    """One letter in the index. The letter itself is in the archive."""

    group: str
    letter: str
    retries: int
    order: str
    collected_at: float

    @property
    def key(self) -> str:
        return f"{entries_prefix(self.group, self.retries)}{self.order}#{self.letter}"

    @staticmethod
    def group_in(key: str) -> str:
        """The id of the group that an entry's key names. Raises ValueError for any other text."""
        if not (found := re.fullmatch(r"letters#(\w+)\|[\w#]{1,200}", key, re.ASCII)):
            raise ValueError(key)
        return found[1]


@stored("retry-count")
@frozen
class RetryCounts:
    """The retry counts of letters with equal content that were sent back and may fail again."""

    by_retries: dict[int, int] = Factory(dict)
    last_taken: int = 0
    """The count that was given to the last such letter to be collected."""
    taken_at: float = 0.0


@stored("sampled-queue")
@frozen
class SampledQueue:
    depth: int = 0
    oldest_at: float | None = None
    """When the oldest letter that any sample found was sent."""
    retention: int = 0
    sampled_at: float = 0.0
    warned_at: float = 0.0
    """When a digest last warned that its letters would expire."""
    notified: Annotated[dict[str, Notified], stored_as("told")] = Factory(dict)
    """By group id."""


@stored("digest-pace")
@frozen
class DigestBudget:
    """The token bucket that limits how often a digest is sent."""

    spent: float = 0.0
    """How many tokens were missing from the bucket after the last digest."""
    last_digest_at: float = 0.0


@stored("archived-letter")
@frozen
class ArchivedLetter:
    queue: str
    message_id: str
    sent_at: float
    collected_at: float
    body: str
    attributes: dict[str, dict[str, str]]
    system: dict[str, str]


def group_key(group_id: str) -> str:
    return f"{GROUPS_PREFIX}{group_id}"


def entries_prefix(group_id: str, retries: int) -> str:
    return f"letters#{group_id}|{retries:02}#"


def as_unsendable(entry_key: str) -> str:
    """The key that an entry has once it is marked as unsendable."""
    return re.sub(r"\|\d+#", f"|{UNSENDABLE}#", entry_key, count=1)


def seen_key(letter_id: str) -> str:
    return f"seen#{letter_id}"


def retry_counts_key(fingerprint: str) -> str:
    return f"passes#{fingerprint}"


def sampled_queue_key(arn: str) -> str:
    return f"watched#{arn}"


def archive_key(letter_id: str) -> str:
    return f"letters/{letter_id}.json"
