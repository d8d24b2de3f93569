"""Mutes a group by writing a `mute` rule, so that every mute can be seen in the setting `rules`."""

import re
from datetime import UTC, datetime

from sluice.settings import duration
from sluice_cli.services import settings
from sluice_cli.services.list_settings import stored_text
from sluice_cli.services.stack import Stack

LENGTH = duration("1m", "365d")
_OWN_LINE = re.compile(r"mute group=([0-9a-f]{10}) until=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)")


def set_mute(stack: Stack, group_id: str, until: float | None, now: float) -> None:
    """With no `until`, it ends the mute that an earlier call set."""
    definition = settings.find_in("inspector", "rules")
    if text := with_mute(stored_text(stack, definition), group_id, until, now):
        settings.put(stack, definition, text)
    else:
        settings.unset(stack, definition)


def with_mute(rules: str, group_id: str, until: float | None, now: float) -> str:
    """Drops this group's earlier mute and any that have ended. Other lines stay as they are."""

    def is_outdated(line: str) -> bool:
        found = _OWN_LINE.fullmatch(line.strip())
        return bool(found and (found[1] == group_id or found[2] < _time(now)))

    lines = [line for line in rules.splitlines() if not is_outdated(line)]
    lines += [f"mute group={group_id} until={_time(until)}"] if until else []
    return "\n".join(lines).strip()


def _time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S}"
