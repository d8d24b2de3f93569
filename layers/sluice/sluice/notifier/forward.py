"""Forwards one notice to one channel, unless the table shows that the channel has had it.

A failure of the table never stops a notice, because a duplicate is better than a lost notice.
"""

from contextlib import suppress

from attrs import frozen

from sluice import records
from sluice.incidents import Incidents
from sluice.notices import ABOUT_NOTIFIER, Notice
from sluice.notifier import alerts, state
from sluice.notifier.events import SnsMessage
from sluice.notifier.posts import Post, Send
from sluice.notifier.routing import Channel
from sluice.notifier.state import Forwarded, OpenAlerts
from sluice.ports import Clock, SluiceError, Store

MARKER_TTL = 15 * 86400  # A failed notice can wait in a dead-letter queue for 14 days.


@frozen
class Forwarder:
    _send: Send
    _store: Store
    _incidents: Incidents
    _clock: Clock
    _settings_path: str

    def forward(self, channel: Channel, message: SnsMessage, post: Post) -> str | None:
        """If the channel fails, this returns a sentence that says why."""
        sent_key = state.sent_key(channel.id, message.id)
        resolved_key = state.resolved_key(channel.id, post.incident)
        with suppress(SluiceError):
            markers = self._store.load_many([sent_key, resolved_key])
            if sent_key in markers or _was_resolved_since(message, markers.get(resolved_key)):
                return None

        reason = self._send_with_alerts(channel, post, message.published_at)
        failure = reason and f"{channel.name} failed: {reason}."
        with suppress(SluiceError):
            if not failure:
                keys = [sent_key, resolved_key] if post.is_resolved else [sent_key]
                texts = dict.fromkeys(keys, records.dumps(Forwarded(message.published_at)))
                self._store.save_many(texts, self._clock.time() + MARKER_TTL)
            # A channel may refuse some notices and accept others. If the notice about its own
            # failure counted as a success, the channel's incident would open and resolve in a loop.
            if not post.is_about_notifier:
                self._report_health(channel, failure)
        return failure

    def may_have_open_alert(self, channel: Channel, post: Post) -> bool:
        with suppress(SluiceError):
            return bool(self._open_alerts(channel, post).get().numbers)
        return True

    def _send_with_alerts(self, channel: Channel, post: Post, published_at: float) -> str | None:
        if not post.can_be_resolved:
            return self._send(channel.url, post)
        record = self._open_alerts(channel, post)
        with suppress(SluiceError):  # Without the table, the notice goes to alert number 0.
            known = record.update(lambda old: alerts.before_sending(old, post, published_at))
            post = alerts.with_numbers(post, known, published_at)
        if not (reason := self._send(channel.url, post)) and post.alerts_to_close:
            with suppress(SluiceError):  # Closing an alert twice does no harm.
                record.update(lambda old: alerts.after_sending(old, post))
        return reason

    def _open_alerts(self, channel: Channel, post: Post) -> records.Record[OpenAlerts]:
        return records.Record(self._store, state.alerts_key(channel.id, post.incident), OpenAlerts)

    def _report_health(self, channel: Channel, failure: str | None) -> None:
        advice = (
            "The notice will be tried again, and the other channels are not affected. Check the "
            f"channel's URL in Parameter Store, under {self._settings_path}."
        )
        notice = Notice(f"{channel.name} fails", f"{failure}\n\n{advice}", "warning")
        # The key has the channel's position and not its URL, so that a corrected URL resolves it.
        self._incidents.update(f"{ABOUT_NOTIFIER}/{channel.position}", notice if failure else None)


def _was_resolved_since(message: SnsMessage, marker: str | None) -> bool:
    """A late retry of a notice must not reopen an incident that has been resolved."""
    return marker is not None and (
        records.loads(marker, Forwarded).published_at > message.published_at
    )
