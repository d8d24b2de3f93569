"""What the notifier stores in its table, and under which keys.

    sent#CHANNEL#MESSAGE_ID     Forwarded: the channel has had this SNS message
    ended#CHANNEL#INCIDENT      Forwarded: the channel has had this incident's resolution
    alerts#CHANNEL#INCIDENT     OpenAlerts
    incident#KEY                an incident of the notifier's own (sluice/incidents.py)

CHANNEL is a hash of the channel's URL, because the URL is a secret.
"""

from attrs import frozen

from sluice.records import stored


@stored("forwarded-notice")
@frozen
class Forwarded:
    published_at: float = 0.0


@stored("open-alerts")
@frozen
class OpenAlerts:
    """The alerts that one incident may have open on one channel."""

    numbers: tuple[int, ...] = ()
    """The newest comes last."""
    headline: str = ""
    """The severity and title of the newest."""
    published_at: float = 0.0


def sent_key(channel_id: str, message_id: str) -> str:
    return f"sent#{channel_id}#{message_id}"


def resolved_key(channel_id: str, incident: str) -> str:
    return f"ended#{channel_id}#{incident}"


def alerts_key(channel_id: str, incident: str) -> str:
    return f"alerts#{channel_id}#{incident}"
