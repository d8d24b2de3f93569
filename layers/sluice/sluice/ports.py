"""The interfaces through which the parts reach the outside world, and the values that they pass.

`sluice.aws` implements them with boto3, and tests/support/fakes.py implements them in memory.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

from attrs import field, frozen


class SluiceError(Exception):
    """An error whose message is written for an operator, and needs no traceback."""


class CallFailed(SluiceError):
    """A call to AWS failed, but may still have taken effect. `code` is AWS's error code."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class Conflict(SluiceError):
    """Another writer changed the item after it was loaded. `found` is its new value, if known."""

    def __init__(self, text: str, found: "Item | None" = None) -> None:
        super().__init__(text)
        self.found = found


class Secret(str):
    """Text that was stored encrypted, and so must not be shown."""


Measure = Callable[[str, Literal["Count", "Seconds"], float], None]
"""Publishes one value of a CloudWatch metric, given its name and unit."""


Parallel = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Works like `map`, and may make several calls at once. A virtual clock needs `map` itself."""


class Clock(Protocol):
    """Times are seconds since the epoch. In production, the clock is the `time` module."""

    def time(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


@frozen
class Attribute:
    type: str
    value: str | bytes


@frozen
class Message:
    id: str
    receipt: str
    body: str
    sent_at: float
    attributes: Mapping[str, Attribute] = field(factory=dict)
    receives: int = 1
    group: str | None = None
    sequence: str | None = None
    """The sequence number, which orders the messages of a FIFO group."""
    system: Mapping[str, str] = field(factory=dict)
    """The system attributes, which SQS sets itself."""


@frozen
class Outgoing:
    body: str
    attributes: Mapping[str, Attribute] = field(factory=dict)
    group: str | None = None
    deduplication_id: str | None = None
    """Without this id, a FIFO queue would drop the second of two messages with the same body."""


@frozen
class Depth:
    """SQS's approximate counts, which can be a minute old."""

    visible: int
    in_flight: int
    delayed: int = 0

    @property
    def total(self) -> int:
        """Delayed messages are not counted, because no consumer can receive them yet."""
        return self.visible + self.in_flight


class Queue(Protocol):
    @property
    def url(self) -> str: ...
    def depth(self) -> Depth: ...
    def retention(self) -> int: ...
    def send(self, body: str, attributes: Mapping[str, Attribute]) -> None: ...
    def send_many(self, messages: Sequence[Outgoing]) -> None:
        """Keeps the order of each FIFO group. If it fails, some messages may have been sent."""

    def receive(self, *, wait: int, visibility_timeout: int) -> list[Message]:
        """Waits up to `wait` seconds for a first message, then receives a batch of limited size."""

    def delete(self, receipts: Sequence[str]) -> None: ...
    def release(self, receipts: Sequence[str]) -> None:
        """Makes received messages visible again at once."""

    def set_visibility(self, seconds_by_receipt: Mapping[str, int]) -> None: ...


def is_fifo(queue: Queue) -> bool:
    return queue.url.endswith(".fifo")


@frozen
class Item:
    text: str
    version: str


class Store(Protocol):
    """A key-value table in which each item has a version, for optimistic locking."""

    def load(self, key: str) -> Item | None: ...
    def swap(self, key: str, text: str, expected: str | None) -> str:
        """Writes the item and returns its new version, or raises Conflict.

        The stored version must still be `expected`. If that is None, the item must not exist.
        """

    def load_many(self, keys: Sequence[str]) -> dict[str, str]: ...
    def save_many(self, texts: Mapping[str, str], expires_at: float) -> None:
        """Writes without checking versions, so the caller must hold a lease or a claim."""


@frozen
class Write:
    text: str
    expires_at: float | None = None


# A caller often wants only the first few items, or merges many scans, so pages start small.
FIRST_PAGE = 50


class Index(Store, Protocol):
    """A store whose keys may have the form `partition|name`, and whose partitions can be listed."""

    def scan(
        self, prefix: str, after: str = "", page: int = FIRST_PAGE
    ) -> Iterator[tuple[str, str]]:
        """Yields keys and texts in key order. The prefix must include the partition and its `|`.

        With `after`, it starts after the key `prefix + after`. Its first call reads `page` items.
        """

    def commit(self, guard: str, expected: str | None, writes: Mapping[str, Write | None]) -> str:
        """Makes up to MAX_WRITES writes in one transaction. A write of None deletes its item.

        `guard` is the key of one of the writes. If that item's version is no longer `expected`,
        nothing is written and Conflict is raised. Otherwise its new version is returned.
        """


MAX_WRITES = 100  # DynamoDB's limit for one transaction.


class Claims(Protocol):
    """Idempotency records: which keys are being worked on, and which are done."""

    def claim(self, key: str, seconds: float) -> Literal["yours", "taken", "done"]:
        """Claims the key for `seconds`, unless another claim is in force or the work is done."""

    def extend(self, key: str, seconds: float) -> None: ...
    def finish(self, key: str) -> None: ...
    def abandon(self, key: str) -> None: ...
    def claim_many(
        self, keys: Sequence[str], seconds: float, owner: str
    ) -> list[Literal["yours", "taken", "done"]]:
        """An owner can take its own claim again, which renews it."""

    def finish_many(self, keys: Sequence[str]) -> None: ...
    def abandon_many(self, keys: Sequence[str], owner: str) -> None:
        """Leaves alone a key that is done, or that another owner has claimed since."""


@frozen
class Upload:
    bucket: str
    key: str
    version: str | None = None

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.key}"


@frozen
class ObjectFacts:
    etag: str
    size: int
    content_type: str = ""
    content_encoding: str = ""


class Objects(Protocol):
    def describe(self, upload: Upload) -> ObjectFacts: ...
    def chunks(self, upload: Upload, etag: str) -> Generator[bytes, None, None]:
        """Streams the object, starting at the first iteration. Fails if its ETag has changed."""


class ArchiveWriter(Protocol):
    def put(self, key: str, text: str) -> str:
        """Returns the object's s3:// address."""


class Archive(Protocol):
    """The archive bucket, for the code that reads and deletes as well as writes."""

    @property
    def name(self) -> str: ...
    def put_many(self, texts: Mapping[str, str]) -> None: ...
    def put_bytes(self, key: str, content: bytes) -> None: ...
    def get(self, key: str) -> str | None: ...
    def get_bytes(self, key: str) -> bytes | None: ...
    def pages(self, prefix: str) -> Iterator[list[str]]: ...
    def delete_many(self, keys: Sequence[str]) -> None: ...


@frozen
class GroupSize:
    """The capacity of an Auto Scaling group."""

    desired: int
    minimum: int
    maximum: int


class Targets(Protocol):
    """Queues and functions, by ARN."""

    def queue(self, arn: str, batch_size: int = 10) -> Queue:
        """One receive from this queue returns up to about `batch_size` messages."""

    def invoke(self, arn: str, payload: str) -> None:
        """Invokes a function asynchronously, so that a failure becomes a dead letter again."""


Place = Literal[
    "redrive policy",
    "mapping destination",
    "function DLQ",
    "rule target",
    "schedule target",
    "subscription",
    "function destination",
]
"""The seven places that can name a dead-letter queue. The cheapest to read come first."""


@frozen
class DlqUse:
    """One resource that sends its failures to a queue."""

    queue: str
    place: Place
    source: str
    """The ARN of the queue, function, rule, schedule or topic."""
    target: str = ""
    """The ARN of the queue or function that a retry would go to, if there is one."""


class Account(Protocol):
    """What the caller's account has in one region."""

    def queues(self, prefix: str = "") -> list[str]:
        """The ARNs of the queues whose names start with the prefix."""

    def dlq_uses(self, place: Place) -> Iterator[DlqUse | CallFailed | None]:
        """Reads only as far as it is iterated, and yields at least once for each call or batch.

        None stands for calls that found nothing, so that the caller can stop between any two.
        A resource that cannot be read yields its error. A listing that fails raises it.
        """

    def work_queues(self, among: Iterable[str]) -> set[str]:
        """Those that have a redrive policy of their own, or a mapping, even a paused one."""


@frozen
class Consumer:
    """A Lambda function that reads a queue."""

    function: str
    log_group: str
    timeout: float
    batching_window: float = 0.0


@frozen
class LogEvent:
    at: float
    stream: str
    text: str


class Logs(Protocol):
    def consumers(self, queue: str) -> list[Consumer]: ...
    def retry_span(self, queue: str) -> float | None:
        """The queue's visibility timeout times its `maxReceiveCount`, if they can be read."""

    def events(
        self, group: str, start: float, end: float, *, term: str = "", stream: str = ""
    ) -> Iterator[list[LogEvent]]:
        """Yields pages, oldest first, of the events that contain `term`. A page may be empty."""


class Cdn(Protocol):
    def configuration(self, distribution_id: str) -> Mapping[str, Any]: ...
    def caches_by_query(self, cache_policy_id: str) -> bool: ...
    def invalidate(self, distribution_id: str, paths: Sequence[str], reference: str) -> str:
        """Returns the invalidation's id. A repeated reference creates no second invalidation."""


@frozen
class Head:
    """An object as it is now."""

    etag: str
    modified_at: float
    """S3 gives whole seconds, and may round up. For a multipart upload, this is when it began."""
    version: str | None
    headers: Mapping[str, str]
    """The headers that an upload can set, and that CloudFront passes on."""


class SiteBucket(Protocol):
    @property
    def name(self) -> str: ...
    def heads(self, keys: Sequence[str], seconds: float) -> dict[str, Head]:
        """Leaves out a key that cannot be read, or whose read could not start within `seconds`."""

    def pages(self, prefix: str) -> Iterator[list[str]]: ...
    def sends_to_eventbridge(self) -> bool: ...


class Topic(Protocol):
    def publish(self, subject: str, text: str, labels: Mapping[str, str]) -> str:
        """Returns the message's id."""


class Parameters(Protocol):
    """The SSM parameters under one path, by their names without that path."""

    @property
    def prefix(self) -> str: ...
    def names(self) -> list[str]: ...
    def read(self, names: Iterable[str]) -> Mapping[str, str]:
        """Returns the values by name. A parameter that does not exist is left out."""
