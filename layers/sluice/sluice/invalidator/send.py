"""One request for each distribution, each of which succeeds or fails by itself."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress

from attrs import Factory, asdict, define, evolve, frozen

from sluice.invalidator import plan
from sluice.invalidator.changes import Changes, fingerprint, memory_size
from sluice.invalidator.distribution import NotServed, read_site
from sluice.invalidator.listing import Listings
from sluice.invalidator.ports import Ports
from sluice.invalidator.settings import Settings
from sluice.invalidator.urls import MAX_PATH, Site, Targets, targets_of
from sluice.lease import Lease
from sluice.masking import masked_error, masked_text
from sluice.notices import Notice
from sluice.ports import CallFailed
from sluice.records import Record, stored

PLANNED_BYTES = (
    88_000_000  # Of keys. Each becomes up to three URLs for every origin that serves it.
)
PATHS_REMEMBERED = 50  # Of up to 4,000 characters each, in an item of 400 KB.

# One plain wildcard may pass where a plan's paths were refused, or were over a quota or a rate.
_TRY_ONE_WILDCARD = re.compile(
    "InvalidArgument|BatchTooLarge|TooMany|Throttl|LimitExceeded|SlowDown|429"
)

log = logging.getLogger(__name__)


@stored("invalidation")
@frozen
class Invalidation:
    distribution: str = ""
    id: str = ""
    at: float = 0.0
    changes: int = 0
    path_count: int = 0
    paths: list[str] = Factory(list)


def latest(ports: Ports, distribution_id: str) -> Record[Invalidation]:
    return Record(ports.store, f"latest#{distribution_id}", Invalidation)


@define
class Round:
    _ports: Ports
    _settings: Settings
    _lease: Lease
    _listings: Listings
    sent: list[Invalidation] = Factory(list)
    errors: dict[str, str] = Factory(dict)

    def send(self, owed: Mapping[str, Changes]) -> None:
        incidents = self._ports.incidents
        for id_, changes in owed.items():
            self._lease.renew()
            try:
                self._send_one(id_, changes)
            except (CallFailed, NotServed) as error:
                self.errors[id_] = _cause(error)
                log.error("The changes stay pending", extra={"cause": self.errors[id_]})
                if isinstance(error, NotServed):
                    with suppress(CallFailed):  # The others still get their turn.
                        incidents.report(f"distribution/{id_}", Notice(error.title, str(error)))
            else:
                with suppress(CallFailed):
                    incidents.resolve(f"distribution/{id_}")

    def _send_one(self, id_: str, changes: Changes) -> None:
        ports = self._ports
        site = read_site(
            id_,
            ports.cdn.configuration(id_),
            ports.bucket.name,
            self._settings,
            caches_by_query=ports.cdn.caches_by_query,
            own_function=ports.own_function,
        )
        changes = changes.within(PLANNED_BYTES // site.overlap, memory_size)
        targets = targets_of(site, changes.keys, changes.folders)
        if not (targets.urls or targets.prefixes):
            return
        chosen = self._plan(site, changes, targets)
        try:
            self._request(id_, changes, chosen.paths)
        except CallFailed as error:
            fallback = plan.single_wildcard(targets)
            if fallback == chosen or not _TRY_ONE_WILDCARD.search(error.code):
                raise
            log.warning("CloudFront refused the plan", extra={"cause": _cause(error)})
            self._lease.renew()
            self._request(id_, changes, fallback.paths)

    def _plan(self, site: Site, changes: Changes, targets: Targets) -> plan.Plan:
        budget = plan.Budget(self._settings.max_paths, self._settings.max_wildcards)
        if (exact := plan.exact_plan(targets)).fits(budget):
            return exact
        prefix = plan.common_prefix(targets)[1:]
        key_prefixes = [folder + prefix for folder in site.origin_folders]
        if (keys := self._listings.keys_under(key_prefixes, site.overlap)) is None:
            return plan.best_plan(targets, budget, plan.guessed_evictions)
        unchanged = (key for key in keys if key not in changes.keys)
        return plan.best_plan(targets, budget, plan.counted_evictions(site, unchanged, targets))

    def _request(self, id_: str, changes: Changes, paths: list[str]) -> None:
        ports = self._ports
        # A retry repeats the reference and creates nothing. Later events, or other paths, differ.
        reference = "sluice-" + fingerprint([id_, changes.identity, *paths])
        invalidation_id = ports.cdn.invalidate(id_, paths, reference)
        now = ports.clock.time()
        sent = Invalidation(id_, invalidation_id, now, changes.count, len(paths), paths)
        self.sent.append(sent)
        shown = evolve(sent, paths=[masked_text(path, MAX_PATH) for path in paths])
        log.info("Invalidated", extra={"invalidation": asdict(shown)})
        ports.measure("Invalidations", "Count", 1)
        ports.measure("Changes", "Count", changes.count)
        ports.measure("Paths", "Count", len(paths))
        ports.measure("Delay", "Seconds", now - changes.since)
        latest(ports, id_).update(lambda _: evolve(sent, paths=paths[:PATHS_REMEMBERED]))


def _cause(error: CallFailed | NotServed) -> str:
    """CloudFront's errors may quote a path, which came from a message."""
    return masked_error(error) if isinstance(error, CallFailed) else str(error)
