"""The notifier's read model: which channels have accepted a notice."""

from collections.abc import Iterable

from sluice.notifier.routing import Channel
from sluice.notifier.state import sent_key
from sluice.ports import Store


def accepted_by(store: Store, channels: Iterable[Channel], message_id: str) -> list[Channel]:
    """Those of the channels that have accepted the SNS message with this id."""
    by_key = {sent_key(channel.id, message_id): channel for channel in channels}
    return [by_key[key] for key in store.load_many(list(by_key))]
