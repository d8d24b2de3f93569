"""Claims the records of a call one by one, so that no other message can send one of them too.

A bundle's records need this only with `idempotency_key`. Otherwise no other message has their keys.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal

from attrs import frozen

from sluice.ports import Claims, Clock
from sluice.processor import revisions
from sluice.processor.batches.batch import Batch
from sluice.processor.batches.packing import Candidate
from sluice.processor.batches.state import Call, Claim
from sluice.processor.kept.state import link_to
from sluice.processor.revisions import RepeatedKey
from sluice.processor.settings import Settings
from sluice.processor.state import CallStarted, JobState, Revision

# A claim must last until its batch comes back after a kill or a lost answer, which renews it.
HOLD_FOR = 2 * 3600.0

NotSent = Literal["Repeated", "ChangedNotSent", "Interrupted"] | RepeatedKey
_Result = Claim | NotSent | None
"""None means that another message holds the claim."""


@frozen
class RecordClaims:
    _claims: Claims
    _state: JobState
    _clock: Clock

    def claim(
        self, batch: Batch, chosen: Sequence[Candidate], settings: Settings, *, in_order: bool
    ) -> dict[int, Claim | NotSent]:
        """A record that is left out of the result has to wait for a concurrent duplicate."""
        found = self._take(batch, {each.index: Claim(each.job.key) for each in chosen})
        if done := [each for each in chosen if found[each.index] == "Repeated"]:
            found |= self._changes(batch, done, settings)
        if not settings.retry_on_timeout:
            found |= dict.fromkeys(self._interrupted(batch, found), "Interrupted")
        usable = list(takewhile(lambda at: found[at], found) if in_order else found)
        behind = [found[at] for at in found.keys() - usable]
        self._claims.abandon_many([c.sent_as for c in behind if isinstance(c, Claim)], batch.name)
        return {at: result for at in usable if (result := found[at])}

    def renew(self, batch: Batch, call: Call) -> None:
        self._take(batch, call.claims)

    def release(self, batch: Batch, call: Call) -> None:
        self._claims.abandon_many([claim.sent_as for claim in call.claims.values()], batch.name)

    def mark(self, batch: Batch, call: Call) -> None:
        """Sets the at-most-once markers, which a repeat in any other message would find."""
        started = CallStarted(self._clock.time(), batch.name)
        self._state.save_many({claim.sent_as: started for claim in call.claims.values()})

    def settle(self, batch: Batch, call: Call, *, has_markers: bool) -> None:
        """It is safe to repeat after a kill."""
        accepted = {at: call.claims[at] for at in call.accepted if at in call.claims}
        others = [claim.sent_as for at, claim in call.claims.items() if at not in accepted]
        self._save_revisions(batch, call, accepted)
        self._claims.finish_many([claim.sent_as for claim in accepted.values()])
        if has_markers and not call.is_in_doubt:
            # After a kill, another message may have claimed a record and set a marker of its own.
            markers = self._state.load_many(CallStarted, others)
            own = [key for key, marker in markers.items() if marker.batch == batch.name]
            self._state.save_many(dict.fromkeys(own, CallStarted()))
        self._claims.abandon_many(others, batch.name)

    def _take(self, batch: Batch, wanted: dict[int, Claim]) -> dict[int, _Result]:
        keys = [claim.sent_as for claim in wanted.values()]
        answers = self._claims.claim_many(keys, HOLD_FOR, batch.name)
        return {
            at: claim if answer == "yours" else "Repeated" if answer == "done" else None
            for (at, claim), answer in zip(wanted.items(), answers, strict=True)
        }

    def _changes(
        self, batch: Batch, done: Sequence[Candidate], settings: Settings
    ) -> dict[int, _Result]:
        if not settings.idempotency_key:
            return {}
        latest, changed = self._state.load_many(Revision, [each.job.key for each in done]), {}
        repeats: dict[int, _Result] = {}
        for each in done:
            key, content = each.job.key, revisions.content_of(each.job)
            source = batch.records[each.index].job.key
            if revisions.is_change(latest[key], content, source):
                sent_as = revisions.key_for_change(key, latest[key], content)
                changed[each.index] = Claim(key, sent_as.removeprefix(key))
            elif source not in latest[key].sources:
                repeats[each.index] = RepeatedKey(latest[key].answer)
        if settings.send_changed:
            return repeats | self._take(batch, changed)
        return repeats | dict.fromkeys(changed, "ChangedNotSent")

    def _interrupted(self, batch: Batch, found: dict[int, _Result]) -> list[int]:
        keys = {at: claim.sent_as for at, claim in found.items() if isinstance(claim, Claim)}
        markers = self._state.load_many(CallStarted, list(keys.values()))
        marked = [at for at in keys if markers[keys[at]].at > batch.records[at].risk_accepted_until]
        self._claims.abandon_many([keys[at] for at in marked], batch.name)
        return marked

    def _save_revisions(self, batch: Batch, call: Call, accepted: dict[int, Claim]) -> None:
        changed = [claim.key for claim in accepted.values() if claim.revision]
        earlier, delivered = self._state.load_many(Revision, changed), {}
        for at, claim in accepted.items():
            job, latest = batch.records[at].job, earlier.get(claim.key, Revision())
            if claim.key != job.key and job.key not in latest.sources:
                content = revisions.content_of(job)
                answer = link_to(call.answer, call.accepted.index(at))
                delivered[claim.key] = revisions.after_delivery(
                    latest, content, claim.sent_as, job.key, answer
                )
        self._state.save_many(delivered)
