"""One invocation of the notifier: it forwards one notice to each channel that has not had it yet.

If a channel fails, the invocation fails too, so that Lambda tries again. A notice about the
notifier itself is the exception, because its failure would cause another such notice.
"""

import logging
from concurrent.futures import ThreadPoolExecutor

from sluice.notices import EVERY_CHANNEL
from sluice.notifier import posts, routing
from sluice.notifier.events import SnsMessage
from sluice.notifier.forward import Forwarder
from sluice.notifier.ports import Ports
from sluice.notifier.settings import Settings
from sluice.ports import SluiceError
from sluice.settings import load_or_notify

log = logging.getLogger(__name__)


def run(ports: Ports, message: SnsMessage) -> None:
    if not (post := posts.from_message(message, ports.incidents.admins.stack)):
        return
    forwarder = Forwarder(
        ports.send, ports.store, ports.incidents, ports.clock, ports.parameters.prefix
    )
    try:
        settings = load_or_notify(Settings, ports.parameters, ports.incidents)
        routed_to = message.attributes.get("channel", "")
        channels = routing.channels_of(settings, post.severity, routed_to)
        if routed_to not in ("", EVERY_CHANNEL) and not routing.is_named(routed_to, settings):
            post = posts.with_unknown_channel(post, routed_to)
        if post.is_resolved:
            # An incident that paged someone may have eased to a warning before it was resolved.
            pagers = routing.pagers_not_in(channels, settings)
            channels += [each for each in pagers if forwarder.may_have_open_alert(each, post)]
        with ThreadPoolExecutor(max(len(channels), 1)) as pool:
            results = list(pool.map(lambda each: forwarder.forward(each, message, post), channels))
        if failures := [failure for failure in results if failure]:
            raise SluiceError(" ".join(failures))
    except SluiceError as error:
        if not post.is_about_notifier:
            raise
        log.error("Could not forward a notice about the notifier", extra={"cause": str(error)})
