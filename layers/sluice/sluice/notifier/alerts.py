"""Tracks the alerts that one incident has open on one channel.

A paging service merges a notice into an open alert that has the same name, and pages nobody. So
when an incident changes its title or severity, it gets a new alert with the next number, and the
old alert is closed.
"""

from attrs import evolve

from sluice.notifier.posts import Post
from sluice.notifier.state import OpenAlerts


def before_sending(old: OpenAlerts, post: Post, published_at: float) -> OpenAlerts:
    """The result is saved before the send, so that a kill cannot leave an unrecorded alert."""
    if post.is_resolved or (old.numbers and published_at < old.published_at):
        return old
    headline, numbers = f"{post.severity} {post.title}", old.numbers
    if not numbers or headline != old.headline:
        numbers = (*numbers, max(numbers, default=-1) + 1)
    return OpenAlerts(numbers, headline, published_at)


def with_numbers(post: Post, alerts: OpenAlerts, published_at: float) -> Post:
    """Gives the post the numbers of the alerts that it should raise and close."""
    if not post.is_resolved:
        return evolve(post, alerts=alerts.numbers)
    if published_at < alerts.published_at:  # The incident has reopened since this resolution.
        return evolve(post, alerts=())
    # Alert 0 may have been raised while the table could not be reached.
    return evolve(post, alerts=tuple(sorted({0, *alerts.numbers})))


def after_sending(old: OpenAlerts, post: Post) -> OpenAlerts:
    return evolve(
        old, numbers=tuple(each for each in old.numbers if each not in post.alerts_to_close)
    )
