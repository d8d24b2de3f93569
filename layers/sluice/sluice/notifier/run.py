"""One notice, to every channel that has not had it yet.

If a channel fails, so does the invocation, and Lambda tries again. The exception is a notice about
the notifier itself, whose failure would make another one.
"""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from attrs import frozen

from sluice import records
from sluice.incidents import Incidents
from sluice.notices import ABOUT_NOTIFIER, Notice
from sluice.notifier import alerts
from sluice.notifier.reading import Post, Published, read
from sluice.notifier.routing import Channel, channels_of
from sluice.notifier.settings import Settings
from sluice.notifier.state import Forwarded, OpenAlerts, sent_key
from sluice.ports import Clock, Parameters, SluiceError, Store
from sluice.settings import load_or_notify

REMEMBER_FOR = 15 * 86400

log = logging.getLogger(__name__)


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    store: Store
    incidents: Incidents
    send: Callable[[str, Post], str | None]


def run(ports: Ports, published: Published) -> None:
    if not (post := read(published, ports.incidents.admins.stack)):
        return
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
        channels = channels_of(settings, post.severity)
        if post.is_resolved:  # An incident that paged may have eased to a warning before it ended.
            urls = {each.url for each in channels}
            pagers = (each for each in channels_of(settings, "critical") if each.url not in urls)
            channels += [each for each in pagers if _may_be_open(ports, each, post)]
        with ThreadPoolExecutor(max(len(channels), 1)) as pool:
            problems = list(pool.map(lambda each: _forward(ports, each, published, post), channels))
        if failed := [problem for problem in problems if problem]:
            raise SluiceError(" ".join(failed))
    except SluiceError as error:
        if not post.is_about_notifier:
            raise
        log.error("Could not forward a notice about the notifier", extra={"cause": str(error)})


def _forward(ports: Ports, channel: Channel, published: Published, post: Post) -> str | None:
    """Returns what went wrong."""
    sent, ended = sent_key(channel.id, published.id), f"ended#{channel.id}#{post.incident}"
    with suppress(SluiceError):  # Without the table, a notice twice is better than none.
        known = ports.store.load_many([sent, ended])
        # A late retry must not open again what has ended.
        is_stale = (
            ended in known and records.loads(known[ended], Forwarded).published_at > published.at
        )
        if sent in known or is_stale:
            return None

    problem = _send(ports, channel, published, post)
    problem = problem and f"{channel.name} failed: {problem}."
    with suppress(SluiceError):
        if not problem:
            marks = [sent, ended] if post.is_resolved else [sent]
            texts = dict.fromkeys(marks, records.dumps(Forwarded(published.at)))
            ports.store.save_many(texts, ports.clock.time() + REMEMBER_FOR)
        # A channel that takes some notices and refuses others must not keep itself talking.
        if not post.is_about_notifier:
            _note_health(ports, channel, problem)
    return problem


def _send(ports: Ports, channel: Channel, published: Published, post: Post) -> str | None:
    if not post.has_an_end:
        return ports.send(channel.url, post)
    record = _alerts(ports, channel, post)
    with suppress(SluiceError):  # Without the table, the notice goes to the first alert.
        known = record.update(lambda old: alerts.before_sending(old, post, published.at))
        post = alerts.addressed(post, known, published.at)
    if not (problem := ports.send(channel.url, post)) and post.closes:
        with suppress(SluiceError):  # Closing an alert twice does no harm.
            record.update(lambda old: alerts.after_sending(old, post))
    return problem


def _may_be_open(ports: Ports, channel: Channel, post: Post) -> bool:
    with suppress(SluiceError):
        return bool(_alerts(ports, channel, post).get().numbers)
    return True


def _alerts(ports: Ports, channel: Channel, post: Post) -> records.Record[OpenAlerts]:
    return records.Record(ports.store, f"alerts#{channel.id}#{post.incident}", OpenAlerts)


def _note_health(ports: Ports, channel: Channel, problem: str | None) -> None:
    # By its place, so that correcting its URL ends the incident.
    key = f"{ABOUT_NOTIFIER}/{channel.position}"
    if not problem:
        ports.incidents.resolve(key)
        return
    advice = f"The notice is tried again. Check the URL under {ports.parameters.prefix}."
    ports.incidents.report(
        key, Notice(f"{channel.name} fails", f"{problem}\n\n{advice}", "warning")
    )
