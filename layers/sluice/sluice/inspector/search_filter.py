"""A Bloom filter of a letter's text, which lets a search skip most letters without reading them.

The filter holds each run of four bytes. If a run of the wanted text is missing from it, the letter
cannot match. It is stored in the letter's entry, so it goes when the letter does, and the table
holds no unmasked text. Stored filters depend on every constant here but the sizes.
"""

import struct
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator

from sluice.inspector.envelopes import Envelope
from sluice.ports import Message
from sluice.spellings import folded, spellings

# A longer letter gets no filter, as making one would slow the collector. A search always reads it.
MAX_TEXT = 32_000
# With a byte for each run, the filter wrongly holds about one in twenty of the other runs.
MIN_BYTES, MAX_BYTES = 32, 3000
_MULTIPLIER = 0x9E3779B97F4A7C15  # The constant of Fibonacci hashing.


def texts_of(message: Message, envelope: Envelope) -> Iterator[tuple[str, str]]:
    """What a search looks through, each with the name of its place."""
    yield "body", message.body
    yield "body", envelope.content
    yield "cause", envelope.cause
    yield "cause", envelope.trace
    for name, each in message.attributes.items():
        value = each.value if isinstance(each.value, str) else each.value.decode(errors="replace")
        yield "attributes", f"{name}={value}"
    yield "message id", message.id


def build(message: Message, envelope: Envelope) -> str:
    texts = [text for _, text in texts_of(message, envelope)]
    if sum(map(len, texts)) > MAX_TEXT:
        return ""
    runs = _runs("\0".join(each for text in texts for each in spellings(text)))
    size = min(max(len(runs), MIN_BYTES), MAX_BYTES)
    digits = bytearray(b"0" * 8 * size)  # One for each bit, which is quicker than shifting.
    for position in _positions(runs, 8 * size):
        digits[position] = 49
    return b64encode(int(digits, 2).to_bytes(size)).decode()


def may_hold(wanted: str) -> Callable[[str], bool]:
    """Returns a test of a stored filter. It is never false for a letter that holds the text."""
    runs = _runs(folded(wanted))

    def test(stored: str) -> bool:
        bits = b64decode(stored)
        return not bits or all(
            bits[position // 8] & (128 >> position % 8)
            for position in _positions(runs, 8 * len(bits))
        )

    return test


def _runs(text: str) -> set[int]:
    data, runs = text.encode(errors="replace"), set[int]()
    for start in range(min(4, len(data))):
        runs.update(struct.unpack_from(f"<{(len(data) - start) // 4}I", data, start))
    return runs


def _positions(runs: Iterable[int], bits: int) -> list[int]:
    hashes = [run * _MULTIPLIER for run in runs]
    return [(each >> shift & 0xFFFFF) % bits for shift in (44, 24) for each in hashes]
