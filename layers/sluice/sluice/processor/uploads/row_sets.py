"""A set of row indexes that stays small in storage.

Rows finish roughly in order, so a set is all the indexes below some number, and a compressed bitmap
of the later ones. Even a random half of a million rows takes only 170 KB.
"""

import base64
import zlib
from collections.abc import Collection
from functools import cached_property

from attrs import frozen


@frozen
class RowSet:
    below: int = 0
    """Every lower index is in the set, and this one is not."""
    bitmap: str = ""

    def __contains__(self, index: int) -> bool:
        return not self.missing(index, index + 1)

    def __len__(self) -> int:
        return self.below + self._bits.bit_count()

    def missing(self, start: int, stop: int) -> int:
        """How many of the indexes from `start` up to `stop` are not in the set."""
        start = max(start, self.below)
        width = max(stop - start, 0)
        return width - ((self._bits >> (start - self.below)) & ((1 << width) - 1)).bit_count()

    def gaps(self, start: int, stop: int) -> set[int]:
        """The indexes that `missing` counts. Testing each would copy the bitmap each time."""
        start = max(start, self.below)
        bits = (self._bits >> (start - self.below)) & ((1 << max(stop - start, 0)) - 1)
        return {index for index in range(start, stop) if not bits >> (index - start) & 1}

    def with_rows(self, indexes: Collection[int]) -> "RowSet":
        if not (new := {index for index in indexes if index >= self.below}):
            return self
        first = min(new)
        bits = self._bits | sum(1 << (index - first) for index in new) << (first - self.below)
        run = (~bits & (bits + 1)).bit_length() - 1  # The position of the lowest zero.
        if not (bits := bits >> run):
            return RowSet(self.below + run)
        packed = zlib.compress(bits.to_bytes((bits.bit_length() + 7) // 8, "little"))
        return RowSet(self.below + run, base64.b64encode(packed).decode())

    @cached_property
    def _bits(self) -> int:
        packed = base64.b64decode(self.bitmap)
        return int.from_bytes(zlib.decompress(packed), "little") if packed else 0
