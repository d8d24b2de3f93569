"""Sends a round's notices: the digest, and the inspector's two incidents.

A group is marked as notified only after the digest is published. So a kill can repeat a digest,
but never loses one. The digest is not an incident, because it covers many groups and has no end.
"""

from attrs import frozen

from sluice import arns
from sluice.incidents import Incidents
from sluice.inspector import digest, digest_budget, notify_policy, problems, rows
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.sample_policy import Sample
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import (
    DIGEST_BUDGET_KEY,
    DigestBudget,
    Group,
    SampledQueue,
    sampled_queue_key,
)
from sluice.notices import ABOUT_NOTIFIER, DIGEST
from sluice.ports import Archive, Store
from sluice.records import Record


@frozen
class Reporter:
    _incidents: Incidents
    _store: Store
    _index: LetterIndex
    _archive: Archive
    _settings: Settings
    _scope: Scope

    def send_digest(
        self, groups: list[Group], samples: list[Sample], budget: DigestBudget, now: float
    ) -> int:
        """Returns how many groups it covered. A group that has to wait is still due next round."""
        settings = self._settings
        due = notify_policy.due_groups(groups, settings, now)
        urgent = digest_budget.urgent_ids(due, groups, now)
        due.sort(key=lambda group: group.id not in urgent)
        # The sampler has checked the budget already, so a sample never has to wait.
        due_samples = [sample for sample in samples if sample.needs_notice]
        if not (due_samples or digest_budget.allows(budget, settings, now, is_urgent=bool(urgent))):
            due = []

        if due or due_samples:
            self._publish(due, due_samples)
            record = Record(self._store, DIGEST_BUDGET_KEY, DigestBudget)
            record.update(lambda old: digest_budget.after_digest(old, settings, now))
        for sample in samples:
            self._save(sample)
        for group in due:
            self._index.mark_notified(group.id, group.notified)
        return len(due) + sum(len(sample.due) for sample in due_samples)

    def report_unreadable(self, errors: dict[str, str]) -> None:
        self._incidents.update("unreadable", problems.unreadable_notice(errors))

    def report_undeliverable(self, descriptions: list[str]) -> None:
        self._incidents.update("undeliverable", problems.undeliverable_notice(descriptions))

    def _publish(self, groups: list[Group], samples: list[Sample]) -> None:
        admins, scope = self._incidents.admins, self._scope
        options = f"--stack {admins.stack} --region {scope.region}"
        shown = digest.MAX_COLLECTED_GROUPS
        named = [rows.with_first_rows(each, self._index, self._archive) for each in groups[:shown]]
        notice = digest.compose(named + groups[shown:], samples, self._settings, scope, options)
        sources = {arns.unqualified(group.signature.source) for group in groups}
        is_about_notifier = sources == {scope.notifier} and not samples
        admins.notify(notice, f"{ABOUT_NOTIFIER}/{DIGEST}" if is_about_notifier else DIGEST)

    def _save(self, sample: Sample) -> None:
        record = Record(self._store, sampled_queue_key(sample.queue), SampledQueue)
        record.update(lambda _: sample.state)
