"""Decides when a queue is sampled, and what a digest should say about the sample.

Sampling raises the messages' receive counts. So a queue is sampled only if it has grown, a reminder
is due, its letters are about to expire, or a mute or a wait for a digest has ended.
"""

from collections.abc import Collection

from attrs import evolve, frozen

from sluice.inspector import digest_budget, notify_policy, policy
from sluice.inspector.recurrence import REPORT_AGAIN_AFTER
from sluice.inspector.rules import Mute
from sluice.inspector.settings import Settings
from sluice.inspector.state import Group, SampledQueue

EXPIRY_WARNING_SECONDS = 2 * 86400.0
MAX_REMEMBERED_GROUPS = 200


@frozen
class Sample:
    queue: str
    size: int
    due: list[Group]
    """The groups that are due for a notice."""
    expires_at: float | None
    """When the oldest letter expires. It is set only if a warning about that is due."""
    state: SampledQueue
    """The queue's new state, which is saved once the digest has been sent."""
    before: SampledQueue
    channel: str
    """Where its largest group is routed, and so where a warning about expiry goes."""

    @property
    def needs_notice(self) -> bool:
        return bool(self.due or self.expires_at)


def needs_sample(state: SampledQueue, depth: int, settings: Settings, now: float) -> bool:
    needs_reminder = now - state.sampled_at >= settings.remind_after
    in_force = {r.until for r in settings.rules if isinstance(r, Mute) and r.until > now}
    is_unmuted = not in_force.issuperset(state.mute_ends)
    has_waited = state.postponed_until is not None and now >= state.postponed_until
    is_due = (
        needs_reminder or is_unmuted or has_waited or _needs_expiry_warning(state, settings, now)
    )
    return depth > state.depth or (depth > 0 and is_due)


def is_urgent(state: SampledQueue, settings: Settings, now: float) -> bool:
    """Whether a digest about this queue may use the reserve of the digest budget."""
    was_mentioned = any(digest_budget.is_recent(each, now) for each in state.notified.values())
    return not was_mentioned or _needs_expiry_warning(state, settings, now)


def after_shrinking(state: SampledQueue, depth: int, now: float) -> SampledQueue:
    if depth:
        return evolve(state, depth=depth)
    return evolve(state, depth=0, oldest_at=None, emptied_at=now)


def evaluate(
    arn: str,
    before: SampledQueue,
    groups: list[Group],
    *,
    depth: int,
    retention: int,
    settings: Settings,
    now: float,
) -> Sample:
    """`groups` are what the sample found, largest first. There must be at least one."""
    size = sum(group.count for group in groups)
    oldest_at = min(group.first_seen for group in groups)
    if size < depth and before.oldest_at and now - before.oldest_at < retention:
        oldest_at = min(oldest_at, before.oldest_at)  # This sample may have missed that letter.

    known = (_with_history(group, before, now) for group in groups)
    due = notify_policy.due_groups(known, settings, now, queue_depth=depth)
    notified = before.notified | {group.id: group.notified for group in due if group.notified}
    newest = dict(sorted(notified.items(), key=lambda item: item[1].at)[-MAX_REMEMBERED_GROUPS:])

    mute_ends = {policy.muted_until(group, settings, now) for group in groups}
    after = SampledQueue(
        depth,
        oldest_at,
        retention,
        now,
        before.warned_at,
        newest,
        before.emptied_at,
        max([before.recurred_at, *(group.recurred_at for group in due)]),
        tuple(sorted(filter(None, mute_ends))),
    )
    sample = Sample(arn, size, due, None, after, before, policy.channel_for(groups[0], settings))
    if _needs_expiry_warning(after, settings, now):
        return evolve(sample, expires_at=oldest_at + retention, state=evolve(after, warned_at=now))
    return sample


def part_for(channel: str, sample: Sample, settings: Settings) -> Sample:
    """Several teams' sources may share one dead-letter queue."""
    due = [group for group in sample.due if policy.channel_for(group, settings) == channel]
    return evolve(
        sample, due=due, expires_at=sample.expires_at if sample.channel == channel else None
    )


def state_after(sample: Sample, waiting: Collection[str], settings: Settings) -> SampledQueue:
    """What the channels in `waiting` were not told stays due, and a later sample finds it again."""
    state, before = sample.state, sample.before
    for part in (part_for(channel, sample, settings) for channel in waiting):
        if part.needs_notice:
            untold = {group.id for group in part.due}
            notified = {id_: each for id_, each in state.notified.items() if id_ not in untold}
            notified |= {id_: each for id_, each in before.notified.items() if id_ in untold}
            state = evolve(
                state,
                notified=notified,
                warned_at=before.warned_at if part.expires_at else state.warned_at,
                recurred_at=before.recurred_at,
                postponed_until=state.sampled_at + digest_budget.seconds_per_token(settings),
            )
    return state


def _with_history(group: Group, queue: SampledQueue, now: float) -> Group:
    """A group recurs if its queue has been empty since a digest described it."""
    notified = queue.notified.get(group.id)
    is_news = now - queue.recurred_at >= REPORT_AGAIN_AFTER
    if is_news and notified and notified.at <= queue.emptied_at:
        return evolve(group, emptied_at=queue.emptied_at, recurred_at=now)
    return evolve(group, notified=notified)


def _needs_expiry_warning(state: SampledQueue, settings: Settings, now: float) -> bool:
    has_just_warned = now - state.warned_at < min(settings.remind_after, EXPIRY_WARNING_SECONDS)
    if state.oldest_at is None or has_just_warned:
        return False
    seconds_left = state.oldest_at + state.retention - now
    return seconds_left <= min(EXPIRY_WARNING_SECONDS, state.retention / 2)
