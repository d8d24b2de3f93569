"""Groups some of a queue's messages and leaves them there, for a round and `sluice dlq peek`."""

from collections.abc import Callable

from attrs import frozen

from sluice.inspector import digest_budget, grouping, rows, sample_policy
from sluice.inspector.interpret import interpret
from sluice.inspector.sample_policy import Sample
from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget, Group, SampledQueue, sampled_queue_key
from sluice.ports import Clock, Message, Queue, Store, Targets
from sluice.records import Record

SAMPLE_SIZE = 100
VISIBILITY_TIMEOUT = 60


@frozen
class Sampler:
    _targets: Targets
    _store: Store
    _clock: Clock
    _settings: Settings
    _budget: DigestBudget

    def take(self, arn: str) -> Sample | None:
        """Samples the queue if a sample is due, and returns it unless it is empty."""
        queue, settings = self._targets.queue(arn, SAMPLE_SIZE), self._settings
        record = Record(self._store, sampled_queue_key(arn), SampledQueue)
        before, depth, now = record.get(), queue.depth().total, self._clock.time()
        if not sample_policy.needs_sample(before, depth, settings, now):
            if depth != before.depth:
                record.update(lambda old: sample_policy.after_shrinking(old, depth))
            return None
        is_urgent = sample_policy.is_urgent(before, settings, now)
        if not digest_budget.allows(self._budget, settings, now, is_urgent=is_urgent):
            return None  # No digest may be sent yet, so sampling would only raise receive counts.
        if not (groups := peek(queue, arn, SAMPLE_SIZE, VISIBILITY_TIMEOUT)):
            return None
        retention = queue.retention()
        return sample_policy.evaluate(
            arn, before, groups, depth=depth, retention=retention, settings=settings, now=now
        )


def peek(
    queue: Queue,
    arn: str,
    limit: int,
    visibility_timeout: int,
    on_progress: Callable[[int], None] = lambda _: None,
) -> list[Group]:
    """Receives about `limit` messages, releases them, and returns their groups, largest first."""
    receipts: dict[str, str] = {}
    groups: dict[str, Group] = {}

    # This is a function of its own so that the bodies are freed before the next receive.
    def count_new(messages: list[Message]) -> int:
        new = {each.id: each for each in messages if each.id not in receipts}
        receipts.update({each.id: each.receipt for each in messages})
        for message in new.values():
            letter = interpret(message, arn)
            group = groups.get(letter.signature.id) or grouping.new_group(
                letter.signature, message, letter.envelope
            )
            group = rows.with_rows(group, [message])
            groups[group.id] = grouping.with_letters(group, [0], [message.sent_at])
        return len(new)

    try:
        while len(receipts) < limit and count_new(
            queue.receive(wait=1, visibility_timeout=visibility_timeout)
        ):
            on_progress(len(receipts))
    finally:
        queue.release(list(receipts.values()))
    return grouping.largest_first(groups.values())
