"""Each part's settings, and a line on each."""

import attrs

from sluice.inspector.settings import Settings as Inspector
from sluice.invalidator.settings import Settings as Invalidator
from sluice.notifier.settings import Settings as Notifier
from sluice.processor.settings import Settings as Processor
from sluice.scaler.settings import Settings as Scaler
from sluice.watchdog.settings import Settings as Watchdog

PARTS: dict[str, type] = {
    "invalidator": Invalidator,
    "processor": Processor,
    "inspector": Inspector,
    "notifier": Notifier,
    "watchdog": Watchdog,
    "scaler": Scaler,
}

MEANINGS: dict[str, str] = {
    f"{part}/{field.name}": field.metadata["description"]
    for part, kind in PARTS.items()
    for field in attrs.fields(kind)
}
