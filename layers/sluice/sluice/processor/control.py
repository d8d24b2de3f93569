"""What an operator can change by command."""

from sluice.ports import Store
from sluice.processor import gate


def resume(store: Store, now: float) -> float:
    """Ends every wait that the API asked for. Returns the seconds that were left of the pause."""
    return gate.resume(store, now)
