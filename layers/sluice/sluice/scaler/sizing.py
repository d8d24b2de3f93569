"""Decides the number of workers: scale out at once, and scale in only after the queue stays empty.

Scaling in while there is work would terminate workers in the middle of their jobs.
"""

from sluice.ports import Depth, GroupSize
from sluice.scaler.settings import Settings, Steps
from sluice.scaler.state import GroupState

MAX_GAP = 600.0  # After a longer gap between two samples, the queue may have been busy meanwhile.
UNDERUSED_BACKLOG_PER_WORKER = 3


def workers_for(backlog: int, steps: Steps) -> int:
    """A backlog below the first step gets that step's workers."""
    return max([steps[0][1], *(workers for threshold, workers in steps if backlog >= threshold)])


def next_state(
    state: GroupState, depth: Depth, size: GroupSize, settings: Settings, now: float
) -> GroupState:
    first_step, last_step = settings.steps[0][1], settings.steps[-1][1]
    idle_workers = _clamp(first_step, size)
    empty_since = _empty_since(state, depth, size, now)
    if empty_since is not None and now - empty_since >= settings.release_after:
        return GroupState(first_step, idle_workers, empty_since, sampled_at=now)

    step = workers_for(depth.total, settings.steps)
    workers = max(size.desired, _clamp(step, size))
    is_underused = (
        workers > idle_workers
        and depth.total <= UNDERUSED_BACKLOG_PER_WORKER * workers
        # An empty queue does not start this period, but it may be only a pause in one.
        and (empty_since is None or state.underused_since is not None)
    )
    return GroupState(
        highest_step=min(max(state.highest_step, step), last_step),
        workers=workers,
        empty_since=empty_since,
        underused_since=(state.underused_since or now) if is_underused else None,
        sampled_at=now,
    )


def _empty_since(state: GroupState, depth: Depth, size: GroupSize, now: float) -> float | None:
    if depth.total or depth.delayed:
        return None
    # Someone who has just added workers to an idle group is expecting work.
    was_raised_by_hand = size.desired > state.workers
    if state.empty_since is None or was_raised_by_hand or now - state.sampled_at > MAX_GAP:
        return now
    return state.empty_since


def _clamp(workers: int, size: GroupSize) -> int:
    return min(max(workers, size.minimum), size.maximum)
