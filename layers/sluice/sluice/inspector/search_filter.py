"""A Bloom filter of a letter's text, which lets a search skip most letters without reading them.

The filter holds each run of four bytes. If a run of the wanted text is missing from it, the letter
cannot match. It is stored in the letter's entry, so it goes when the letter does. Stored filters
depend on how runs are made and placed, so that must not change.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator

from sluice.inspector.envelopes import Envelope
from sluice.ports import Message
from sluice.spellings import folded, spellings

# A longer letter gets no filter, as making one would slow the collector. A search always reads it.
MAX_TEXT = 32_000
# With a byte for each run, the filter wrongly holds about one in twenty of the other runs.
MIN_BYTES, MAX_BYTES = 48, 3000


def texts_of(message: Message, envelope: Envelope) -> Iterator[tuple[str, str]]:
    """What a search may look through, each with the name of its place."""
    yield "body", message.body
    yield "body", envelope.content
    yield "cause", envelope.cause
    yield "cause", envelope.trace
    for name, each in message.attributes.items():
        value = each.value if isinstance(each.value, str) else each.value.decode(errors="replace")
        yield "attributes", f"{name}={value}"


def build(message: Message, envelope: Envelope) -> str:
    texts = [message.id, *(text for _, text in texts_of(message, envelope))]
    if sum(map(len, texts)) > MAX_TEXT:
        return ""
    runs = _runs("\0".join(each for text in texts for each in spellings(text)))
    size = min(max(len(runs), MIN_BYTES), MAX_BYTES)
    digits = bytearray(b"0" * 8 * size)  # One for each bit, which is quicker than shifting.
    first, second = _moduli(size)
    for run in runs:
        digits[run % first] = digits[run % second] = 49
    return b64encode(int(digits, 2).to_bytes(size)).decode()


def may_hold(wanted: str) -> Callable[[str], bool]:
    """Returns a test of a stored filter. It is never false for a letter that holds the text."""
    # A rule that was added later can join a type and a message that the letter holds apart.
    runs = {run for part in folded(wanted).split(": ") for run in _runs(part)}

    def test(stored: str) -> bool:
        bits = b64decode(stored)
        positions = (run % modulus for run in runs for modulus in _moduli(len(bits)))
        return not bits or all(bits[at // 8] & (128 >> at % 8) for at in positions)

    return test


def _runs(text: str) -> set[int]:
    data, runs = text.encode(errors="replace"), set[int]()
    for start in range(min(4, len(data))):
        runs.update(struct.unpack_from(f"<{(len(data) - start) // 4}I", data, start))
    return runs


def _moduli(size: int) -> tuple[int, int]:
    """Each run sets two bits. With odd moduli, all four of its bytes decide their positions."""
    return 8 * size - 3, 8 * size - 5
