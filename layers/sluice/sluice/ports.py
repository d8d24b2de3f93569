"""What the parts need from the outside world. AWS adapters and the simulation both provide it."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Literal, Protocol

from attrs import field, frozen


class SluiceError(Exception):
    """A failure whose text is fit to show to an operator."""


class CallFailed(SluiceError):
    """A call to AWS failed. It may have taken effect all the same."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class Conflict(SluiceError):
    """Someone else wrote the item since it was loaded."""

    def __init__(self, text: str, found: "Item | None" = None) -> None:
        super().__init__(text)
        self.found = found


class Secret(str):
    """Text that was stored encrypted, and so must not be shown."""


Measure = Callable[[str, Literal["Count", "Seconds"], float], None]


class Clock(Protocol):
    """Seconds since the epoch. The `time` module is one."""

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
    """Orders the messages of a FIFO group."""
    system: Mapping[str, str] = field(factory=dict)
    """Every attribute that SQS itself has set."""


@frozen
class Outgoing:
    body: str
    attributes: Mapping[str, Attribute] = field(factory=dict)
    group: str | None = None
    deduplication_id: str | None = None
    """For FIFO. Without one, SQS would take two equal bodies for a repeat."""


@frozen
class Depth:
    """SQS's approximate counts, which can be a minute old."""

    visible: int
    in_flight: int
    delayed: int = 0

    @property
    def total(self) -> int:
        """Without the delayed ones, which nobody could have taken yet."""
        return self.visible + self.in_flight


class Queue(Protocol):
    @property
    def url(self) -> str: ...
    def depth(self) -> Depth: ...
    def retention(self) -> int: ...
    def send(self, body: str, attributes: Mapping[str, Attribute]) -> None: ...
    def send_many(self, messages: Sequence[Outgoing]) -> None:
        """In order, on FIFO. After a failure, any of them may have been sent."""

    def receive(self, *, wait: int, visibility_timeout: int) -> list[Message]:
        """Wait for a first message, then take a bounded batch of what is there."""

    def delete(self, receipts: Sequence[str]) -> None: ...
    def release(self, receipts: Sequence[str]) -> None:
        """Make received messages visible again."""

    def set_visibility(self, seconds_by_receipt: Mapping[str, int]) -> None: ...


def is_fifo(queue: Queue) -> bool:
    return queue.url.endswith(".fifo")


@frozen
class Item:
    text: str
    version: str


class Store(Protocol):
    def load(self, key: str) -> Item | None: ...
    def swap(self, key: str, text: str, expected: str | None) -> str:
        """Write if the version is still `expected` (None: no item), and return the new one."""

    def load_many(self, keys: Sequence[str]) -> dict[str, str]: ...
    def save_many(self, texts: Mapping[str, str], expires_at: float) -> None:
        """Write with no condition. The caller must hold a lease or a claim."""


@frozen
class Write:
    text: str
    expires_at: float | None = None


class Index(Store, Protocol):
    """A store whose keys may have the form `partition|name`, and whose partitions can be listed."""

    def scan(self, prefix: str) -> Iterator[tuple[str, str]]:
        """Keys and texts in order, a page at a time. The prefix reaches at least to the `|`."""

    def commit(self, guard: str, expected: str | None, writes: Mapping[str, Write | None]) -> str:
        """All or nothing, if the guard's version is still `expected`. Returns its new one.

        The guard must be among the writes, which are at most MAX_WRITES. None removes an item.
        """


MAX_WRITES = 100  # DynamoDB


class Claims(Protocol):
    """Idempotency: who is working on a key, and which keys are done."""

    def claim(self, key: str, seconds: float) -> Literal["yours", "taken", "done"]: ...
    def extend(self, key: str, seconds: float) -> None: ...
    def finish(self, key: str) -> None: ...
    def abandon(self, key: str) -> None: ...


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
        """Reads nothing until the first chunk is asked for. Fails if the ETag is another."""


class ArchiveWriter(Protocol):
    def put(self, key: str, text: str) -> str:
        """Return the object's s3:// address."""


class Archive(Protocol):
    """The archive, for whoever also reads it."""

    @property
    def name(self) -> str: ...
    def put_many(self, texts: Mapping[str, str]) -> None: ...
    def get(self, key: str) -> str | None: ...
    def delete_many(self, keys: Sequence[str]) -> None: ...


@frozen
class GroupSize:
    """The capacity of an Auto Scaling group."""

    desired: int
    minimum: int
    maximum: int


class Topic(Protocol):
    def publish(self, subject: str, text: str, labels: Mapping[str, str]) -> str:
        """Returns the message's id."""


class Parameters(Protocol):
    @property
    def prefix(self) -> str: ...
    def names(self) -> list[str]: ...
    def read(self, names: Iterable[str]) -> Mapping[str, str]:
        """The values of those that exist."""
