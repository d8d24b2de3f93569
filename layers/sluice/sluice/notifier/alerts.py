"""Which of an incident's alerts may be open on one channel.

A paging service folds a notice into the open alert of the same name, and pages nobody. So an
incident that changes its title or severity gets an alert with the next number, replacing the last.
"""

from attrs import evolve

from sluice.notifier.reading import Post
from sluice.notifier.state import OpenAlerts


def before_sending(old: OpenAlerts, post: Post, published_at: float) -> OpenAlerts:
    """It is saved first, so that a kill leaves no alert that the resolution would miss."""
    if post.is_resolved or (old.numbers and published_at < old.published_at):
        return old
    headline, numbers = f"{post.severity} {post.title}", old.numbers
    if not numbers or headline != old.headline:
        numbers = (*numbers, max(numbers, default=-1) + 1)
    return OpenAlerts(numbers, headline, published_at)


def addressed(post: Post, alerts: OpenAlerts, published_at: float) -> Post:
    if not post.is_resolved:
        return evolve(post, alerts=alerts.numbers)
    if published_at < alerts.published_at:  # The incident has begun again since.
        return evolve(post, alerts=())
    # Alert 0 may have been raised with no record of it.
    return evolve(post, alerts=tuple(sorted({0, *alerts.numbers})))


def after_sending(old: OpenAlerts, post: Post) -> OpenAlerts:
    return evolve(old, numbers=tuple(each for each in old.numbers if each not in post.closes))
