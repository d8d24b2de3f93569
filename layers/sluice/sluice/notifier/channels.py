"""Sends a post through Apprise. Only the notifier's function ships that library."""

import logging
import re

from apprise import Apprise, NotifyBase, NotifyFormat, NotifyType, OverflowMode
from apprise.plugins.workflows import NotifyWorkflows
from attrs import evolve

from sluice.notifier import limits, paging
from sluice.notifier.posts import Post
from sluice.notifier.truncation import truncate

TIMEOUT = 15

# A channel's URL is a secret, and the warnings of these libraries would quote it.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


def send(url: str, post: Post) -> str | None:
    """If the send fails, this returns the reason, which never quotes the URL."""
    if not (channel := Apprise.instantiate(url)):
        return "Apprise does not understand its URL"
    if not channel.enabled:
        return "this service needs a Python package that the notifier does not include"
    if isinstance(channel, paging.Pager):
        # The new alert comes first, so that a failure never leaves the incident without one.
        steps = [] if post.is_resolved else [(post, post.alerts[-1])]
        resolution = evolve(post, is_resolved=True)
        if not post.is_resolved:
            resolution = evolve(resolution, text=f"A newer alert replaces this one.\n\n{post.text}")
        steps += [(resolution, number) for number in post.alerts_to_close]
        was_accepted = all(_page(url, *step) for step in steps)
    else:
        was_accepted = _notify(channel, post)
    return None if was_accepted else "it refused the notice, or could not be reached"


def _page(url: str, post: Post, number: int) -> bool:
    # Naming an alert changes the channel object, so each alert needs a new object.
    if not (channel := Apprise.instantiate(url)):
        return False
    paging.name_alert(channel, post, number)
    if post.is_resolved and isinstance(channel, paging.AlertApi):
        return paging.close_alert(channel, post)
    return _notify(channel, post)


def _notify(channel: NotifyBase, post: Post) -> bool:
    is_teams = isinstance(channel, NotifyWorkflows)
    if is_teams:  # Apprise would cut or split at 1,000 characters.
        channel.overflow_mode = OverflowMode.UPSTREAM

    def laid_out(text: str) -> str:
        """Teams joins lines that have a single newline between them."""
        return re.sub(r"\n+", "\n\n", text) if is_teams else text

    title, text = truncate(
        post.title[: channel.title_maxlen] if channel.title_maxlen > 0 else post.title,
        post.text,
        lambda title, text: limits.fits(channel, title, laid_out(text)),
    )
    kind = NotifyType.FAILURE if post.severity == "critical" else NotifyType.WARNING
    result = Apprise(channel).notify(
        laid_out(text),
        title,
        NotifyType.SUCCESS if post.is_resolved else kind,
        NotifyFormat.TEXT,
        timeout=TIMEOUT,
    )
    return bool(result)
