"""Lists the bucket for the planner, within limits of time and memory."""

import logging
from collections.abc import Sequence

from attrs import define

from sluice.invalidator.changes import memory_size
from sluice.lease import Lease
from sluice.masking import masked_error
from sluice.ports import CallFailed, Clock, SiteBucket

MAX_KEYS = 200_000  # Under each prefix.
MAX_BYTES = 80_000_000
MAX_SECONDS = 60.0

log = logging.getLogger(__name__)


@define
class BucketLister:
    """Keeps only the latest listing, which distributions with the same origin paths share."""

    _bucket: SiteBucket
    _clock: Clock
    _lease: Lease
    _deadline: float
    _last_request: tuple[Sequence[str], int] | None = None
    _keys: set[str] | None = None

    def keys_under(self, prefixes: Sequence[str], overlap: int) -> set[str] | None:
        """Returns None if listing fails or exceeds a limit.

        The planner copies each key up to `overlap` times, so the memory limit is divided by that.
        """
        if (prefixes, overlap) != self._last_request:
            self._last_request = prefixes, overlap
            self._keys = None  # The old keys are freed before the new ones are listed.
            try:
                self._keys = self._list(prefixes, MAX_BYTES // overlap)
            except CallFailed as error:
                cause = masked_error(error)
                log.warning("Could not list the bucket. Guessing evictions", extra={"cause": cause})
        return self._keys

    def _list(self, prefixes: Sequence[str], max_bytes: int) -> set[str] | None:
        clock, size = self._clock, 0
        keys: set[str] = set()
        for prefix in prefixes:
            now, count = clock.time(), 0
            stop_at = now + min(MAX_SECONDS, (self._deadline - now) / 3)
            for page in self._bucket.pages(prefix):
                keys.update(page)
                count += len(page)
                size += sum(map(memory_size, page))
                self._lease.renew()
                if count > MAX_KEYS or size > max_bytes or clock.time() > stop_at:
                    extra = {"listed": len(keys)}
                    log.warning("The listing exceeds a limit. Guessing evictions", extra=extra)
                    return None
        return keys
