"""The rate limiter. It uses the generic cell rate algorithm (GCRA), a form of the leaky bucket.

No window of time holds more turns than `burst` plus the rate for its length. An instance reserves
a turn in the future and sleeps until then, so instances queue up instead of racing.
"""

from attrs import evolve, frozen


@frozen
class RateLimiter:
    interval: float = 0.0
    """The seconds between two calls."""
    drained_at: float = 0.0
    """When the bucket will be empty. Each reserved turn adds one interval."""


def at_rate(limiter: RateLimiter, rate: float, now: float) -> RateLimiter:
    """The bucket holds calls and not seconds, so a corrected rate takes effect at once."""
    if limiter.interval == 1 / rate:
        return limiter
    calls = max(limiter.drained_at - now, 0) / limiter.interval if limiter.interval else 0
    return RateLimiter(1 / rate, now + calls / rate)


def next_turn(limiter: RateLimiter, burst: int, earliest: float) -> float:
    return max(earliest, limiter.drained_at - (burst - 1) * limiter.interval)


def reserve(limiter: RateLimiter, turn: float) -> RateLimiter:
    return evolve(limiter, drained_at=max(limiter.drained_at, turn) + limiter.interval)
