"""Looks into a queue and leaves everything there. Looking raises a message's receive count."""

from collections.abc import Callable

from attrs import evolve, frozen

from sluice.inspector import grouping, pacing, policy
from sluice.inspector.interpret import interpret
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget, Group, Notified, SampledQueue
from sluice.ports import Message, Queue
from sluice.records import Record

SAMPLE = 100
HIDE_FOR = 60
WARN_AHEAD = 2 * 86400.0
MAX_REMEMBERED = 200


@frozen
class Sample:
    queue: str
    size: int
    news: list[Group]
    expires_at: float | None
    """Set if that is soon, and the admins have not heard."""
    afterwards: SampledQueue
    """To save once the admins are told."""

    @property
    def is_news(self) -> bool:
        return bool(self.news or self.expires_at)


def peek(
    queue: Queue,
    arn: str,
    most: int,
    visibility_timeout: int,
    on_progress: Callable[[int], None] = lambda _: None,
) -> list[Group]:
    """The largest group first."""
    receipts: dict[str, str] = {}
    found: dict[str, Group] = {}

    def count_new(messages: list[Message]) -> bool:
        """In a function of its own, so that the bodies are freed before the next receive."""
        new = {each.id: each for each in messages if each.id not in receipts}
        receipts.update({each.id: each.receipt for each in messages})
        for message in new.values():
            letter = interpret(message, arn)
            group = found.get(letter.signature.id) or grouping.start(
                letter.signature, message, letter.envelope
            )
            found[group.id] = grouping.with_letters(group, [0], [message.sent_at])
        return bool(new)

    try:
        while len(receipts) < most and count_new(
            queue.receive(wait=1, visibility_timeout=visibility_timeout)
        ):
            on_progress(len(receipts))
    finally:
        queue.release(list(receipts.values()))
    return sorted(found.values(), key=lambda group: (-group.count, group.id))


def record(ports: Ports, arn: str) -> Record[SampledQueue]:
    return Record(ports.index, f"watched#{arn}", SampledQueue)


def take(ports: Ports, settings: Settings, pace: DigestBudget, arn: str) -> Sample | None:
    queue, before = ports.targets.queue(arn, SAMPLE), record(ports, arn).get()
    depth, now = queue.depth().total, ports.clock.time()
    if depth <= before.depth and not (depth and _is_due(before, settings, now)):
        if depth != before.depth:
            oldest_at = before.oldest_at if depth else None
            record(ports, arn).update(lambda old: evolve(old, depth=depth, oldest_at=oldest_at))
        return None
    is_noisy = any(pacing.is_recent(told.at, now) for told in before.notified.values())
    is_urgent = not is_noisy or _must_warn(before, settings, now)
    if not pacing.allows(pace, settings, now, is_urgent=is_urgent):
        return None  # Looking would raise receive counts, and nobody could be told yet.
    if not (found := peek(queue, arn, SAMPLE, HIDE_FOR)):
        return None

    size, times = sum(group.count for group in found), [group.first_seen for group in found]
    retention = queue.retention()
    if size < depth and before.oldest_at and now - before.oldest_at < retention:
        times.append(before.oldest_at)  # A sample may miss it.
    after = evolve(before, depth=depth, oldest_at=min(times), retention=retention, sampled_at=now)
    news = [g for g in found if policy.is_news(before.notified.get(g.id), depth, settings, now)]
    told = before.notified | {group.id: Notified(now, depth) for group in news}
    newest = sorted(told, key=lambda id_: told[id_].at)[-MAX_REMEMBERED:]
    after = evolve(after, notified={id_: told[id_] for id_ in newest})
    if _must_warn(after, settings, now):
        return Sample(arn, size, news, min(times) + retention, evolve(after, warned_at=now))
    return Sample(arn, size, news, None, after)


def _is_due(watched: SampledQueue, settings: Settings, now: float) -> bool:
    return now - watched.sampled_at >= settings.remind_after or _must_warn(watched, settings, now)


def _must_warn(watched: SampledQueue, settings: Settings, now: float) -> bool:
    if watched.oldest_at is None or now - watched.warned_at < min(
        settings.remind_after, WARN_AHEAD
    ):
        return False
    return watched.oldest_at + watched.retention - now <= min(WARN_AHEAD, watched.retention / 2)
