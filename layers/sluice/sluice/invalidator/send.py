"""Turns changed keys into one invalidation request for one distribution."""

import logging
import re

from attrs import frozen

from sluice.invalidator import plan
from sluice.invalidator.changes import Changes, fingerprint, memory_size
from sluice.invalidator.distribution import read_site
from sluice.invalidator.listing import BucketLister
from sluice.invalidator.settings import Settings
from sluice.invalidator.state import Invalidation
from sluice.invalidator.urls import Site, Targets, targets_of
from sluice.lease import Lease
from sluice.masking import masked_error
from sluice.ports import CallFailed, Cdn, Clock

MAX_KEY_MEMORY = 88_000_000  # Bytes. A key becomes up to three URLs for each origin that serves it.

# One plain wildcard may pass where a plan's paths were refused, or were over a quota or a rate.
_TRY_ONE_WILDCARD = re.compile(
    "InvalidArgument|BatchTooLarge|TooMany|Throttl|LimitExceeded|SlowDown|429"
)

log = logging.getLogger(__name__)


@frozen(kw_only=True)
class Sender:
    _cdn: Cdn
    _clock: Clock
    _lease: Lease
    _lister: BucketLister
    _settings: Settings
    _bucket_name: str
    _own_function: str

    def send(self, distribution_id: str, changes: Changes) -> Invalidation | None:
        """Returns None, and sends nothing, if the distribution serves none of the changed keys."""
        site = read_site(
            distribution_id,
            self._cdn.configuration(distribution_id),
            self._bucket_name,
            self._settings,
            caches_by_query=self._cdn.caches_by_query,
            own_function=self._own_function,
        )
        changes = changes.widened_to_fit(MAX_KEY_MEMORY // site.overlap, memory_size)
        targets = targets_of(site, changes.keys, changes.folders)
        if not (targets.urls or targets.prefixes):
            return None
        chosen = self._choose_plan(site, changes, targets)
        try:
            return self._request(distribution_id, changes, chosen.paths)
        except CallFailed as error:
            fallback = plan.single_wildcard(targets)
            if fallback == chosen or not _TRY_ONE_WILDCARD.search(error.code):
                raise
            cause = masked_error(error)
            log.warning("CloudFront refused the paths. Trying one wildcard", extra={"cause": cause})
            self._lease.renew()
            return self._request(distribution_id, changes, fallback.paths)

    def _choose_plan(self, site: Site, changes: Changes, targets: Targets) -> plan.Plan:
        budget = plan.Budget(self._settings.max_paths, self._settings.max_wildcards)
        if (exact := plan.exact_plan(targets)).fits(budget):
            return exact
        shared = plan.common_prefix(targets).removeprefix("/")
        key_prefixes = [folder + shared for folder in site.origin_folders]
        if (keys := self._lister.keys_under(key_prefixes, site.overlap)) is None:
            return plan.best_plan(targets, budget, plan.guessed_evictions)
        unchanged = (key for key in keys if key not in changes.keys)
        return plan.best_plan(targets, budget, plan.counted_evictions(site, unchanged, targets))

    def _request(self, distribution_id: str, changes: Changes, paths: list[str]) -> Invalidation:
        # A retry has the same reference, so CloudFront creates no second invalidation. Later
        # events or other paths give a new reference.
        reference = "sluice-" + fingerprint([distribution_id, changes.identity, *paths])
        id_ = self._cdn.invalidate(distribution_id, paths, reference)
        now = self._clock.time()
        return Invalidation(distribution_id, id_, now, changes.count, len(paths), paths)
