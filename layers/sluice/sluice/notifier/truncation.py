"""Shortens a notice until it fits a channel.

Whole sections are dropped from the end, so that no command appears under the wrong heading. The
last line counts the dropped sections. One that itself ends in "and 80 more" counts as 80.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from sluice.notices import SECTION_BREAK, and_more, sections_covered

SHORTENED_NOTE = "Cut to fit this channel. The email has the whole notice.\n"
LONGEST_COMMAND = 300  # A line up to this long is never cut, as half a command could do harm.

Fits = Callable[[str], bool]


def truncate(title: str, text: str, fits: Callable[[str, str], bool]) -> tuple[str, str]:
    """Returns a title and a text for which `fits(title, text)` is true."""
    if fits(title, text):
        return title, text
    sections = [each for each in text.rstrip().split(SECTION_BREAK) if each.strip()]
    shortest = _last_line(sections[1:])
    title = title[: _largest(len(title), lambda size: fits(title[:size], shortest))]
    return title, _shortened(sections, lambda shorter: fits(title, shorter))


def _shortened(sections: list[str], fits: Fits) -> str:
    def first(count: int, note: str = "") -> str:
        return SECTION_BREAK.join([*sections[:count], note + _last_line(sections[count:])])

    kept = _largest(len(sections) - 1, lambda count: fits(first(count)))
    if kept > 1:
        return first(kept, SHORTENED_NOTE) if fits(first(kept, SHORTENED_NOTE)) else first(kept)

    # The first section is only a heading, so part of the next is better than none of it.
    def with_part(part: str) -> str:
        return SECTION_BREAK.join([*sections[:kept], f"{part}…", _last_line(sections[kept + 1 :])])

    part = _start_of(sections[kept], lambda start: fits(with_part(start)))
    if part:
        return with_part(part).removesuffix(f"{SECTION_BREAK}…")
    return first(kept) if kept else _last_line(sections[1:])


def _start_of(section: str, fits: Fits) -> str:
    size = _largest(len(section), lambda size: fits(section[:size]))
    line_start = section.rfind("\n", 0, size) + 1
    line = section[line_start:].partition("\n")[0]
    return section[: size if len(line) > LONGEST_COMMAND else line_start]


def _last_line(dropped: Sequence[str]) -> str:
    count = sum(map(sections_covered, dropped))
    return and_more("…", count) if count else "…"


def _largest(limit: int, is_allowed: Callable[[int], bool]) -> int:
    """The largest number up to `limit` that is allowed, or 0."""
    return bisect_left(range(1, limit + 1), True, key=lambda number: not is_allowed(number))
