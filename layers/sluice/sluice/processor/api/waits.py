"""The times that an answer names: when to try again, and when a spent quota returns."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from sluice.settings import seconds

LONGEST_PAUSE = 86400.0
LONGEST_VALUE = 1000  # characters
LEAST_EPOCH = 1e9  # The year 2001. A number this large is a moment, and not a duration.

_QUOTA = re.compile(r"rate-?limit|quota")
_REMAINING = re.compile(r"remaining|requests-left")


def retry_after(headers: Mapping[str, str], body: str, now: float) -> float | None:
    """Seconds from now, or None if the answer names no time that makes sense."""
    names = sorted((name for name in headers if "retry-after" in name), key=len)
    times = [_seconds_until(headers[name], now, name) for name in names]
    if found := re.search(r'"retry_?after(_?ms|_?seconds)?"\s*:\s*"?([\d.]+)', body.lower()):
        times.append(_seconds_until(found[2], now, found[1] or ""))
    return next((each for each in times if each is not None), None)


def is_quota_spent(headers: Mapping[str, str]) -> bool:
    return any(remaining == 0 for remaining, _ in _quotas(headers, 0))


def until_quota_returns(
    headers: Mapping[str, str], now: float, *, is_throttled: bool
) -> float | None:
    """A throttle also proves a quota spent if the answer does not say how much of it remains."""
    spent = (0, None) if is_throttled else (0,)
    times = (t for left, t in _quotas(headers, now) if left in spent and t is not None)
    # A monthly quota is often not enforced. If it is, the next call is throttled anyway.
    return max((t for t in times if is_throttled or t < LONGEST_PAUSE), default=None)


def _quotas(headers: Mapping[str, str], now: float) -> Iterator[tuple[float | None, float | None]]:
    """How much remains of each quota, and the seconds until it is reset."""
    own = {name: text for name, text in headers.items() if _QUOTA.search(name)}
    unpaired = [name for name in own if "reset" in name]
    for name in filter(_REMAINING.search, own):
        stem = _REMAINING.sub("reset", name)
        # A duration comes first, as it does not depend on the API's clock.
        spellings = [f"{stem}-after", stem, f"{stem}-ms", stem.replace("reset", "time-reset-ms")]
        reset = next((each for each in spellings if each in own), "")
        unpaired = [each for each in unpaired if each not in spellings]
        amounts = own[name].split(",")  # One for each window.
        times = own.get(reset, "").split(",", len(amounts) - 1) + [""] * len(amounts)
        limits = own.get(_REMAINING.sub("limit", name), "").split(",") + [""] * len(amounts)
        for amount, time, limit in zip(amounts, times, limits, strict=False):
            if _amount(limit) != 0:  # A limit of 0 means that there is none.
                yield _amount(amount), _seconds_until(time, now, reset)
    yield from ((None, _seconds_until(own[name], now, name)) for name in unpaired)
    # RateLimit: "api";r=0;t=12 or, by an earlier draft, limit=100, remaining=0, reset=12
    for policy in re.split(r",(?!\s*\w+=)", own.get("ratelimit", "")):
        if remaining := re.search(r"\b(?:r|remaining)=([\d.]+)", policy):
            reset_in = re.search(r"\b(?:t|reset)=([\d.]+)", policy)
            yield _amount(remaining[1]), _seconds_until(reset_in[1], now) if reset_in else None


def _amount(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    return None


def _seconds_until(text: str, now: float, name: str = "") -> float | None:
    """Takes seconds, an epoch, a duration such as 6m0s, an HTTP date or RFC 3339."""
    text = text.strip()[:LONGEST_VALUE]
    if found := re.fullmatch(r"([0-9]*\.[0-9]+|[0-9]+)(?:,[\d\s.,]*)?", text):  # Maybe sent twice.
        number = float(found[1]) / (1000 if name.endswith("ms") else 1)
        while 1000 * LEAST_EPOCH <= number < math.inf:  # Milliseconds, or finer.
            number /= 1000
        return _bounded(number - now if number >= LEAST_EPOCH else number)
    with suppress(ValueError):
        return _bounded(seconds(text))
    for read in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(OverflowError, ValueError):
            moment = read(text)
            return _bounded(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - now)
    return None


def _bounded(pause: float) -> float:
    return min(max(pause, 0), LONGEST_PAUSE)
