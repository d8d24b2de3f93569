"""The one rule for problems: tell once, remind while it lasts, and say when it is over.

A problem counts as told only after the publish, so a kill repeats a notice and never drops one.
Copies of a function often meet a problem together, so the one that publishes first claims it.
"""

from collections.abc import Callable

from attrs import evolve, frozen

from sluice.notices import Admins, Notice, Severity
from sluice.ports import CallFailed, Clock, Conflict, Store
from sluice.records import Record, stored

REMIND_AFTER = 24 * 3600.0
CLAIM_STANDS = 60.0
STAYS_ENDED = 45.0  # Copies that have not yet seen a corrected setting would open it again.


@stored("incident")
@frozen
class Incident:
    title: str = ""  # empty: nothing is wrong
    severity: Severity = "critical"
    told_at: float = 0.0
    claimed_until: float = 0.0
    ended_title: str = ""


def is_news(incident: Incident, notice: Notice, now: float) -> bool:
    if notice.title == incident.ended_title and now - incident.told_at < STAYS_ENDED:
        return False
    return notice.title != incident.title or now - incident.told_at >= REMIND_AFTER


@frozen
class Incidents:
    store: Store
    admins: Admins
    clock: Clock

    def report(self, key: str, notice: Notice) -> None:
        now = self.clock.time()
        told = Incident(notice.title, notice.severity, now)
        self._announce(key, lambda old: (notice, told) if is_news(old, notice, now) else None)

    def resolve(self, key: str, figures: str = "") -> bool:
        """False: someone else is telling of it just now, so it may still be open."""

        def ending(old: Incident) -> tuple[Notice, Incident] | None:
            end = Notice(
                f"Resolved: {old.title}", f"No action is needed. {figures}".strip(), old.severity
            )
            ended = Incident(told_at=self.clock.time(), ended_title=old.title)
            return (end, ended) if old.title else None

        return self._announce(key, ending)

    def update(self, key: str, notice: Notice | None) -> None:
        """Reports the problem that the notice describes, or resolves it if there is no notice."""
        if notice:
            self.report(key, notice)
        else:
            self.resolve(key)

    def is_open(self, key: str) -> bool:
        return bool(Record(self.store, f"incident#{key}", Incident).get().title)

    def _announce(
        self, key: str, news: Callable[[Incident], tuple[Notice, Incident] | None]
    ) -> bool:
        record, now = Record(self.store, f"incident#{key}", Incident), self.clock.time()
        before, version = record.load()
        if before.claimed_until > now:
            return False
        if not (found := news(before)):
            return True
        notice, afterwards = found
        try:
            record.swap(evolve(before, claimed_until=now + CLAIM_STANDS), version)
        except Conflict:
            return False
        try:
            self.admins.notify(notice, key, resolved=not afterwards.title)
        except CallFailed:
            record.update(lambda _: before)
            raise
        record.update(lambda _: afterwards)
        return True
