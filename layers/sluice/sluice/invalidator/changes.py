"""A set of changed keys that can be merged, and widened until it is small enough to store."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable
from itertools import accumulate, chain

from attrs import evolve, frozen

MAX_DEPTH = 16  # Widening starts with folders of this depth.
SET_ENTRY_BYTES = 50


def json_size(name: str) -> int:
    return len(json.dumps(name)) + 2


def memory_size(name: str) -> int:
    """The length would not do: with one emoji, Python keeps four bytes for every character."""
    return sys.getsizeof(name) + SET_ENTRY_BYTES


def fingerprint(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


@frozen
class Changes:
    """This is stored as a part of `state.PendingChanges`."""

    keys: frozenset[str]
    folders: frozenset[str]
    """Anything in these folders may have changed. The empty name is the whole bucket."""
    identity: str
    """A hash of the messages behind the changes. If the same keys change again, it differs."""
    since: float
    """When the oldest change arrived."""
    count: int
    """The number of events."""

    def __bool__(self) -> bool:
        return bool(self.keys or self.folders)

    def plus(self, other: "Changes | None") -> "Changes":
        if not other:
            return self
        if not self:
            return other
        return Changes(
            self.keys | other.keys,
            self.folders | other.folders,
            fingerprint([self.identity, other.identity]),
            min(self.since, other.since),
            self.count + other.count,
        )

    def widened_to_fit(self, size: int, size_of: Callable[[str], int]) -> "Changes":
        """Replaces the deepest keys by their folders until the names take at most `size` bytes."""
        if _fits(self, size, size_of):
            return self
        widened = self
        deepest = max(name.count("/") for name in chain(self.keys, self.folders))
        for depth in range(min(deepest, MAX_DEPTH), -1, -1):
            deep = {
                name for name in chain(widened.keys, widened.folders) if name.count("/") >= depth
            }
            folders = {name.removesuffix(name.split("/", depth)[-1]) for name in deep}
            widened = evolve(
                widened, keys=widened.keys - deep, folders=widened.folders - deep | folders
            )
            if _fits(widened, size, size_of):
                break
        return widened


def whole_bucket(now: float) -> Changes:
    return Changes(frozenset(), frozenset({""}), f"everything at {now}", now, 0)


def _fits(changes: Changes, size: int, size_of: Callable[[str], int]) -> bool:
    sizes = map(size_of, chain(changes.keys, changes.folders))
    return all(total <= size for total in accumulate(sizes))
