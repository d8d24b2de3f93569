"""Lists the bucket for the planner, within limits of time and memory."""

import logging
from collections.abc import Sequence

from attrs import define

from sluice.invalidator.changes import memory_size
from sluice.invalidator.ports import Ports
from sluice.lease import Lease
from sluice.masking import masked_error
from sluice.ports import CallFailed

MAX_KEYS = 200_000  # Under each prefix.
MAX_BYTES = 80_000_000
MAX_SECONDS = 60.0

log = logging.getLogger(__name__)


@define
class Listings:
    """Keeps only the latest listing, which distributions with the same origin paths share."""

    _ports: Ports
    _lease: Lease
    _deadline: float
    _asked: tuple[Sequence[str], int] | None = None
    _keys: set[str] | None = None

    def keys_under(self, prefixes: Sequence[str], overlap: int) -> set[str] | None:
        """None if it failed or was too much. The planner copies a key up to `overlap` times."""
        if (prefixes, overlap) != self._asked:
            self._asked, self._keys = (prefixes, overlap), None  # Frees the old keys first.
            try:
                self._keys = self._list(prefixes, MAX_BYTES // overlap)
            except CallFailed as error:
                cause = masked_error(error)
                log.warning("Planning without a listing", extra={"cause": cause})
        return self._keys

    def _list(self, prefixes: Sequence[str], room: int) -> set[str] | None:
        clock, size = self._ports.clock, 0
        keys: set[str] = set()
        for prefix in prefixes:
            now, count = clock.time(), 0
            stop_at = now + min(MAX_SECONDS, (self._deadline - now) / 3)
            for page in self._ports.bucket.pages(prefix):
                keys.update(page)
                count += len(page)
                size += sum(map(memory_size, page))
                self._lease.renew()
                if count > MAX_KEYS or size > room or clock.time() > stop_at:
                    log.warning("Too much to list: planning without", extra={"listed": len(keys)})
                    return None
        return keys
