"""How a flush gets the lease.

The run that holds the lease may be debouncing for minutes. So the flush stores a request, which
makes that run send its changes and finish.
"""

from sluice.invalidator import state
from sluice.invalidator.state import FlushRequest
from sluice.lease import Lease
from sluice.ports import Clock, SluiceError, Store

RETRY_INTERVAL = 1.0
REQUEST_TTL = 10.0  # It outlasts one poll, and soon expires if the flush is killed.
TIMEOUT = 300.0  # It outlasts the lease of a run that was killed.


def is_requested(store: Store, clock: Clock) -> bool:
    return state.flush_request(store).get().expires_at > clock.time()


def wait_for_lease(store: Store, clock: Clock) -> Lease:
    request = state.flush_request(store)
    give_up_at = clock.time() + TIMEOUT
    while not (lease := Lease.take(store, state.LEASE, clock)):
        if clock.time() >= give_up_at:
            raise SluiceError(
                f"Another run of the invalidator is still busy after {TIMEOUT:.0f} seconds. "
                "Run the flush again."
            )
        request.update(lambda _: FlushRequest(clock.time() + REQUEST_TTL))
        clock.sleep(RETRY_INTERVAL)
    request.update(lambda _: FlushRequest())
    return lease
