"""Notify once: the admins hear when a problem begins, daily while it lasts, and when it ends.

An incident is marked as notified only after its notice is published, so a kill can repeat a notice
but never drop one. Several instances often meet a problem together, so an instance first claims the
right to publish.
"""

from collections.abc import Callable
from typing import Annotated

from attrs import evolve, frozen

from sluice.notices import Admins, Notice, Severity
from sluice.ports import CallFailed, Clock, Conflict, Store
from sluice.records import Record, stored, stored_as

REMIND_AFTER = 24 * 3600.0
CLAIM_LASTS = 60.0
# An instance that has not yet seen a corrected setting would otherwise reopen its incident.
REOPEN_AFTER = 45.0

API_INCIDENT = "api"
"""The key of the processor's incident about the API. The watchdog reads it too."""


@stored("incident")
@frozen
class Incident:
    title: str = ""
    """It is empty while nothing is wrong."""
    severity: Severity = "critical"
    notified_at: Annotated[float, stored_as("told_at")] = 0.0
    claimed_until: float = 0.0
    ended_title: str = ""


def needs_notice(incident: Incident, notice: Notice, now: float) -> bool:
    if notice.title == incident.ended_title and now - incident.notified_at < REOPEN_AFTER:
        return False
    return notice.title != incident.title or now - incident.notified_at >= REMIND_AFTER


@frozen
class Incidents:
    store: Store
    admins: Admins
    clock: Clock

    def report(self, key: str, notice: Notice) -> bool:
        """Returns whether the admins now know. Another instance may hold the claim to tell them."""
        now = self.clock.time()
        opened = Incident(notice.title, notice.severity, now)
        return self._notify(
            key, lambda old: (notice, opened) if needs_notice(old, notice, now) else None
        )

    def resolve(self, key: str, detail: str = "") -> bool:
        """Returns whether the incident is now closed. Another instance may hold the claim on it."""

        def ending(old: Incident) -> tuple[Notice, Incident] | None:
            end = Notice(
                f"Resolved: {old.title}", f"No action is needed. {detail}".strip(), old.severity
            )
            ended = Incident(notified_at=self.clock.time(), ended_title=old.title)
            return (end, ended) if old.title else None

        return self._notify(key, ending)

    def update(self, key: str, notice: Notice | None) -> None:
        """Reports the problem that the notice describes, or resolves it if there is no notice."""
        if notice:
            self.report(key, notice)
        else:
            self.resolve(key)

    def is_open(self, key: str) -> bool:
        return bool(self._record(key).get().title)

    def _record(self, key: str) -> Record[Incident]:
        return Record(self.store, f"incident#{key}", Incident)

    def _notify(
        self, key: str, decide: Callable[[Incident], tuple[Notice, Incident] | None]
    ) -> bool:
        record, now = self._record(key), self.clock.time()
        before, version = record.load()
        if before.claimed_until > now:
            return False
        if not (decision := decide(before)):
            return True
        notice, after = decision
        try:
            record.swap(evolve(before, claimed_until=now + CLAIM_LASTS), version)
        except Conflict:
            return False
        try:
            self.admins.notify(notice, key, resolved=not after.title)
        except CallFailed:
            record.update(lambda _: before)
            raise
        record.update(lambda _: after)
        return True
