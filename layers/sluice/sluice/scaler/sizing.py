"""How many workers: up at once, and down only when the queue has stayed empty."""

from attrs import frozen

from sluice.ports import Depth, GroupSize
from sluice.records import stored
from sluice.scaler.settings import Settings, Steps

LONGEST_GAP = 600.0  # Between two looks. Beyond it, the queue may have been busy unseen.
TRICKLE_FOR_EACH_WORKER = 3


@stored("scaler-hold")
@frozen
class Hold:
    wanted: int = 0
    """The highest step since the last release, whatever the group's bounds."""
    size: int = 0
    empty_since: float | None = None
    trickle_since: float | None = None
    seen_at: float = 0.0


def step_for(backlog: int, steps: Steps) -> int:
    return max([steps[0][1], *(workers for least, workers in steps if backlog >= least)])


def within(workers: int, size: GroupSize) -> int:
    return min(max(workers, size.minimum), size.maximum)


def decide(hold: Hold, depth: Depth, size: GroupSize, settings: Settings, now: float) -> Hold:
    steps, empty_since = settings.steps, None
    if not (depth.total or depth.delayed):
        # Someone who has just added workers to an idle group is expecting work.
        was_unseen = now - hold.seen_at > LONGEST_GAP
        is_new = hold.empty_since is None or size.desired > hold.size or was_unseen
        empty_since = now if is_new else hold.empty_since
    if empty_since is not None and now - empty_since >= settings.release_after:
        first = steps[0][1]
        return Hold(first, within(first, size), empty_since, None, now)

    step = step_for(depth.total, steps)
    workers = max(size.desired, within(step, size))
    is_little = depth.total <= TRICKLE_FOR_EACH_WORKER * workers
    has_begun = empty_since is None or hold.trickle_since is not None
    is_trickle = is_little and has_begun and workers > within(steps[0][1], size)
    trickle_since = (hold.trickle_since or now) if is_trickle else None
    return Hold(min(max(hold.wanted, step), steps[-1][1]), workers, empty_since, trickle_since, now)
