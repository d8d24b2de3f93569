"""The scaler's warnings, and when each one applies."""

from sluice.notices import Notice, span
from sluice.ports import Depth, GroupSize
from sluice.scaler.settings import Settings
from sluice.scaler.state import MAXIMUM_INCIDENT, MINIMUM_INCIDENT, UNDERUSED_INCIDENT, GroupState


def by_incident(
    group: str, state: GroupState, depth: Depth, size: GroupSize, settings: Settings, now: float
) -> dict[str, Notice | None]:
    """An incident with no notice is resolved. One that is left out stays as it is."""
    first_step, underused_for = settings.steps[0][1], now - (state.underused_since or now)
    maximum = Notice(
        f"{group} is held back by its maximum",
        f"The setting `steps` asks for {state.highest_step} workers, but the group's maximum is "
        f"{size.maximum}. The backlog is {depth.total:,} messages. Raise the group's maximum, or "
        "lower the numbers of workers in `steps`.",
        "warning",
    )
    minimum = Notice(
        f"{group} is held up by its minimum",
        f"The setting `steps` asks for {first_step} workers when the queue is empty, but the "
        f"group's minimum is {size.minimum}. Lower the group's minimum, or raise the first step.",
        "warning",
    )
    underused = Notice(
        f"A trickle is holding {group} at its size",
        f"The group has had {state.workers} workers and very little work for "
        f"{span(underused_for)}. It cannot scale in, because the queue never stays empty. Now "
        f"{depth.visible:,} messages are waiting, {depth.in_flight:,} are in flight and "
        f"{depth.delayed:,} are delayed.\n\n"
        "Look for a message that keeps failing, or a producer that sends a few at a time. You can "
        "lower the group's desired capacity by hand. The scaler raises it again only as far as "
        "`steps` asks for the current backlog.",
        "warning",
    )
    notices = {
        MAXIMUM_INCIDENT: maximum if state.highest_step > size.maximum else None,
        MINIMUM_INCIDENT: minimum if first_step < size.minimum else None,
    }
    # While the queue is empty, it is too early to say whether more messages will follow.
    if not (state.underused_since and state.empty_since):
        is_due = underused_for >= settings.hold_alert_after
        notices[UNDERUSED_INCIDENT] = underused if is_due else None
    return notices
