"""What SQS accepts as a message."""

import re
from collections.abc import Iterator, Mapping

from sluice.ports import Attribute

MAX_BYTES = 1024 * 1024  # The body and the attributes count together.
MAX_ATTRIBUTES = 10

# SQS answers with these codes if a receipt's message is gone, or has been received again since.
STALE_RECEIPT = frozenset(
    {
        "ReceiptHandleIsInvalid",
        "InvalidParameterValue",
        "MessageNotInflight",
        "AWS.SimpleQueueService.MessageNotInflight",
    }
)

_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
NO_SUCH_QUEUE = {"AWS.SimpleQueueService.NonExistentQueue", "QueueDoesNotExist"}


def size_of(body: str, attributes: Mapping[str, Attribute]) -> int:
    return sum(
        len(piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece)
        for piece in _pieces(body, attributes)
    )


def fits(body: str, attributes: Mapping[str, Attribute]) -> bool:
    texts = (piece for piece in _pieces(body, attributes) if isinstance(piece, str))
    if not body or len(attributes) > MAX_ATTRIBUTES or any(map(_FORBIDDEN.search, texts)):
        return False
    return size_of(body, attributes) <= MAX_BYTES


def is_group_id(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]{1,128}", text))


def _pieces(body: str, attributes: Mapping[str, Attribute]) -> Iterator[str | bytes]:
    yield body
    for name, attribute in attributes.items():
        yield from (name, attribute.type, attribute.value)
