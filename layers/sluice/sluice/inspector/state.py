"""What the inspector stores, and under which keys.

In its table, where `|` separates the partition key from the sort key:

    groups|GROUP                         Group
    letters#GROUP|RETRIES#ORDER#LETTER   Entry: one letter of that group
    seen#LETTER                          Entry: a marker that stops a duplicate being collected
    passes#FINGERPRINT                   RetryCounts
    watched#QUEUE_ARN                    SampledQueue
    queues                               QueueList
    digest-pace, digest-pace#CHANNEL     DigestBudget
    lease#inspector, lease#returns       the two leases named below
    incident#KEY                         an incident (sluice/incidents.py)

In the archive bucket:

    letters/LETTER.json                  ArchivedLetter
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Annotated

from attrs import Factory, frozen

from sluice.letters import LABEL
from sluice.ports import Message
from sluice.records import NOT_STORED, ONLY_IF_SET, stored, stored_as

ROUND_LEASE = "inspector"
"""This lease lets only one round run at a time."""
RETRY_LEASE = "returns"
"""A round or a `sluice dlq` command must hold this lease to remove letters from the index."""

GROUPS_PREFIX = "groups|"
QUEUE_LIST_KEY = "queues"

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
    """A hash of the cause without its variable parts, or else of the job's name or fields."""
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


@frozen
class RetryResults:
    """What became of the letters that left a group since the last `sluice dlq retry` began."""

    since: float = 0.0
    sent: int = 0
    came_back: int = 0


@stored("letter-group")
@frozen
class Group:
    signature: Annotated[Signature, stored_as("kind")]
    cause: str
    """The masked cause of its first letter. It is empty if that letter gives none."""
    sample: str
    """The masked start of the payload of its first letter since it was last empty."""
    first_seen: float
    last_seen: float
    by_retries: dict[int, int] = Factory(dict)
    """How many letters it holds, by how often each has been retried."""
    retried: Annotated[int, stored_as("returned")] = 0
    """How many times a letter has left it to be retried."""
    notified: Annotated[Notified | None, stored_as("told")] = None
    job: Annotated[str, ONLY_IF_SET] = ""
    """The type of its jobs or events, if it has no cause."""
    frame: Annotated[str, ONLY_IF_SET] = ""
    """The innermost frame of the application's own code in its letters' stack traces."""
    reason: Annotated[str, ONLY_IF_SET] = ""
    """Why its cause does or does not look transient."""
    results: Annotated[RetryResults, ONLY_IF_SET] = RetryResults()
    emptied_at: Annotated[float, ONLY_IF_SET] = 0.0
    was_emptied_by_hand: Annotated[bool, ONLY_IF_SET] = False
    recurred_at: Annotated[float, ONLY_IF_SET] = 0.0
    """When it last got letters again after it had been emptied."""
    by_hour: Annotated[tuple[int, ...], ONLY_IF_SET] = ()
    """How many letters it got in each recent hour, as trend.py describes."""
    rows: Annotated[tuple[tuple[str, int], ...], NOT_STORED] = ()
    """The file and row number of its first few letters. They change as letters are retried."""
    examples: Annotated[tuple[Message, ...], NOT_STORED] = ()
    """The latest few letters of a sampled group, without their content."""
    trace: Annotated[str, NOT_STORED] = ""
    """The masked stack trace of one letter."""

    @property
    def id(self) -> str:
        return self.signature.id

    @property
    def count(self) -> int:
        return sum(self.by_retries.values())

    @property
    def summary(self) -> str:
        return self.cause or self.job or self.sample

    @property
    def is_plain_redrive(self) -> bool:
        """If so, only the logs of the letters' consumer can say why they failed."""
        return self.signature.envelope_type == "sqs" and not self.cause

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
    search_filter: Annotated[str, ONLY_IF_SET] = ""

    @property
    def sent_at(self) -> float:
        return min(max(int(self.order[:15]) / 1000, 0), self.collected_at)  # A label may lie.

    @property
    def is_unsendable(self) -> bool:
        return self.retries == UNSENDABLE

    @property
    def position(self) -> str:
        """Sorts the letters of a group, whatever their retry counts."""
        return f"{self.order}#{self.letter}"

    @property
    def key(self) -> str:
        return entries_prefix(self.group, self.retries) + self.position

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
    origins: Annotated[dict[str, int], ONLY_IF_SET] = Factory(dict)
    """How many of them left each group."""
    sent_at: Annotated[float, ONLY_IF_SET] = 0.0
    """When the last of them was sent."""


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
    emptied_at: float = 0.0
    recurred_at: float = 0.0
    """When a digest last reported a recurrence in it."""
    mute_ends: tuple[float, ...] = ()
    """The ends of the mutes that kept a group of the last sample out of the digest."""
    postponed_until: float | None = None
    """When to sample it again, because a digest about the last sample had to wait."""


@frozen
class Check:
    """The result of looking for something that names a queue as its dead-letter queue."""

    at: float
    problem: str = ""
    """It is empty if something does."""


def problems_of(checks: Mapping[str, Check]) -> dict[str, str]:
    """The reason for each queue that failed its check, by its ARN."""
    return {arn: each.problem for arn, each in sorted(checks.items()) if each.problem}


@stored("queue-list")
@frozen
class QueueList:
    """What the last round found out about the user's queues. The keys are their ARNs."""

    sampled_depths: dict[str, int] = Factory(dict)
    """An empty queue is left out."""
    checks: dict[str, Check] = Factory(dict)
    work_queues: tuple[str, ...] = ()
    """Those that a pattern matches, and that held messages."""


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


def digest_budget_key(channel: str) -> str:
    return f"digest-pace#{channel}" if channel else "digest-pace"


def archive_key(letter_id: str) -> str:
    return f"letters/{letter_id}.json"
