"""Looks into a queue and leaves everything there. Looking raises a message's receive count."""

from collections.abc import Callable

from attrs import Factory, evolve, frozen

from sluice.inspector import groups, pacing, policy
from sluice.inspector.groups import Group, Told
from sluice.inspector.interpret import interpret
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.ports import Message, Queue
from sluice.records import Record, stored

SAMPLE = 100
HIDE_FOR = 60
WARN_AHEAD = 2 * 86400.0
MAX_REMEMBERED = 200


@stored("sampled-queue")
@frozen
class Watched:
    depth: int = 0
    oldest_at: float | None = None
    retention: int = 0
    sampled_at: float = 0.0
    warned_at: float = 0.0
    told: dict[str, Told] = Factory(dict)
    """By group. The counts are the queue's depth at the time."""


@frozen
class Sample:
    queue: str
    size: int
    news: list[Group]
    expires_at: float | None
    """Set if that is soon, and the admins have not heard."""
    afterwards: Watched
    """To save once the admins are told."""

    @property
    def is_news(self) -> bool:
        return bool(self.news or self.expires_at)


def look(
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
            group = found.get(letter.kind.id) or groups.start(letter.kind, message, letter.reading)
            found[group.id] = groups.with_letters(group, [0], [message.sent_at])
        return bool(new)

    try:
        while len(receipts) < most and count_new(
            queue.receive(wait=1, visibility_timeout=visibility_timeout)
        ):
            on_progress(len(receipts))
    finally:
        queue.release(list(receipts.values()))
    return sorted(found.values(), key=lambda group: (-group.count, group.id))


def record(ports: Ports, arn: str) -> Record[Watched]:
    return Record(ports.index, f"watched#{arn}", Watched)


def take(ports: Ports, settings: Settings, pace: pacing.Pace, arn: str) -> Sample | None:
    queue, before = ports.targets.queue(arn, SAMPLE), record(ports, arn).get()
    depth, now = queue.depth().total, ports.clock.time()
    if depth <= before.depth and not (depth and _is_due(before, settings, now)):
        if depth != before.depth:
            oldest_at = before.oldest_at if depth else None
            record(ports, arn).update(lambda old: evolve(old, depth=depth, oldest_at=oldest_at))
        return None
    is_noisy = any(pacing.is_recent(told.at, now) for told in before.told.values())
    is_urgent = not is_noisy or _must_warn(before, settings, now)
    if not pacing.allows(pace, settings, now, is_urgent=is_urgent):
        return None  # Looking would raise receive counts, and nobody could be told yet.
    if not (found := look(queue, arn, SAMPLE, HIDE_FOR)):
        return None

    size, times = sum(group.count for group in found), [group.first_seen for group in found]
    retention = queue.retention()
    if size < depth and before.oldest_at and now - before.oldest_at < retention:
        times.append(before.oldest_at)  # A sample may miss it.
    after = evolve(before, depth=depth, oldest_at=min(times), retention=retention, sampled_at=now)
    news = [g for g in found if policy.is_news(before.told.get(g.id), depth, settings, now)]
    told = before.told | {group.id: Told(now, depth) for group in news}
    newest = sorted(told, key=lambda id_: told[id_].at)[-MAX_REMEMBERED:]
    after = evolve(after, told={id_: told[id_] for id_ in newest})
    if _must_warn(after, settings, now):
        return Sample(arn, size, news, min(times) + retention, evolve(after, warned_at=now))
    return Sample(arn, size, news, None, after)


def _is_due(watched: Watched, settings: Settings, now: float) -> bool:
    return now - watched.sampled_at >= settings.remind_after or _must_warn(watched, settings, now)


def _must_warn(watched: Watched, settings: Settings, now: float) -> bool:
    if watched.oldest_at is None or now - watched.warned_at < min(
        settings.remind_after, WARN_AHEAD
    ):
        return False
    return watched.oldest_at + watched.retention - now <= min(WARN_AHEAD, watched.retention / 2)
