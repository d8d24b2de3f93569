"""Sends a round's notices: a digest for each channel, and the inspector's incidents.

A group is marked as notified only after the digest is published. So a kill can repeat a digest,
but never loses one. The digest is not an incident, because it covers many groups and has no end.
"""

from collections.abc import Mapping
from functools import partial

from attrs import frozen

from sluice import arns
from sluice.incidents import Incidents
from sluice.inspector import digest, digest_budget, notify_policy, policy, problems, sample_policy
from sluice.inspector.evidence import Evidence
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.rules import Route
from sluice.inspector.sample_policy import Sample
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import (
    Check,
    DigestBudget,
    Group,
    SampledQueue,
    digest_budget_key,
    problems_of,
    sampled_queue_key,
)
from sluice.notices import ABOUT_NOTIFIER, DIGEST
from sluice.ports import Parallel, Store
from sluice.records import Record


def load_budgets(store: Store, settings: Settings) -> dict[str, DigestBudget]:
    """Each channel has its own, so that one team's failures do not delay another team's digest."""
    channels = ["", *(rule.channel for rule in settings.rules if isinstance(rule, Route))]
    return {each: _budget(store, each).get() for each in dict.fromkeys(channels)}


@frozen
class Reporter:
    _incidents: Incidents
    _index: LetterIndex
    _evidence: Evidence
    _settings: Settings
    _scope: Scope
    _parallel: Parallel

    def send_digests(
        self,
        groups: list[Group],
        samples: list[Sample],
        budgets: Mapping[str, DigestBudget],
        now: float,
    ) -> int:
        """Returns how many groups they covered. One that has to wait is still due next round."""
        settings, covered, waiting = self._settings, 0, list[str]()
        all_due = notify_policy.due_groups(groups, settings, now)
        urgent = digest_budget.urgent_ids(all_due, groups, now)
        all_due.sort(key=lambda group: group.id not in urgent)
        for channel, budget in budgets.items():
            due = [each for each in all_due if policy.channel_for(each, settings) == channel]
            parts = (sample_policy.part_for(channel, each, settings) for each in samples)
            due_samples = [part for part in parts if part.needs_notice]
            due_samples.sort(key=lambda part: -part.state.depth)
            is_urgent = any(group.id in urgent for group in due) or any(
                each.expires_at or sample_policy.is_urgent(each.before, settings, now)
                for each in due_samples
            )
            if not digest_budget.allows(budget, settings, now, is_urgent=is_urgent):
                waiting.append(channel)
            elif due or due_samples:
                self._publish(channel, due, due_samples)
                record = _budget(self._incidents.store, channel)
                record.update(lambda old: digest_budget.after_digest(old, settings, now))
                list(self._parallel(lambda g: self._index.mark_notified(g.id, g.notified), due))
                covered += len(due) + sum(len(sample.due) for sample in due_samples)
        list(self._parallel(partial(self._save, waiting), samples))
        return covered

    def report_unreadable(self, errors: dict[str, str]) -> None:
        self._incidents.update("unreadable", problems.unreadable_notice(errors))

    def report_unproven(self, checks: Mapping[str, Check]) -> None:
        self._incidents.update("unproven", problems.unproven_notice(problems_of(checks)))

    def report_undeliverable(self, descriptions: list[str]) -> None:
        self._incidents.update("undeliverable", problems.undeliverable_notice(descriptions))

    def _publish(self, channel: str, groups: list[Group], samples: list[Sample]) -> None:
        admins, scope, evidence = self._incidents.admins, self._scope, self._evidence
        options = f"--stack {admins.stack} --region {scope.region}"
        shown = digest.MAX_COLLECTED_GROUPS
        groups = [*map(evidence.with_rows, groups[:shown]), *groups[shown:]]
        findings = evidence.findings(digest.in_full(groups, samples))
        notice = digest.compose(groups, samples, findings, self._settings, scope, options)
        sources = {arns.unqualified(group.signature.source) for group in groups}
        is_about_notifier = sources == {scope.notifier} and not samples
        incident = f"{ABOUT_NOTIFIER}/{DIGEST}" if is_about_notifier else DIGEST
        admins.notify(notice, incident, channel=channel)

    def _save(self, waiting: list[str], sample: Sample) -> None:
        record = Record(self._incidents.store, sampled_queue_key(sample.queue), SampledQueue)
        record.update(lambda _: sample_policy.state_after(sample, waiting, self._settings))


def _budget(store: Store, channel: str) -> Record[DigestBudget]:
    return Record(store, digest_budget_key(channel), DigestBudget)
