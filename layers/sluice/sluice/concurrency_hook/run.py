"""Carries out `ReserveConcurrency=auto`: it asks Lambda for a reservation, and accepts a refusal.

- The hook does not check the quota first. The concurrency that must stay unreserved differs between
  accounts, and another stack could take the rest of the quota between the check and the request.
- The hook runs in every mode, after CloudFormation has updated the function. So a change of mode,
  and its rollback, both arrive as an Update. With `true`, the template makes the reservation.
- A Delete changes nothing, because the reservation is deleted with the function.
- A reservation of 0 is left alone, because it means that someone stopped the function on purpose.
- A reservation that is too low and cannot be raised is removed. Lambda would throttle the batches
  that the event source mapping sends, which is worse than having no reservation.
"""

import logging
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from aws_lambda_powertools.utilities.data_classes import CloudFormationCustomResourceEvent

from sluice.aws.cloudformation import fail, succeed
from sluice.aws.concurrency import FunctionConcurrency
from sluice.ports import CallFailed, Clock

T = TypeVar("T")

# A new role's policy, or an update of the function, can take a while to come into effect.
RETRY_SECONDS = 30
RETRY_DELAY = 3
# A retry cannot help with these errors. Lambda gives the first when the quota is too low.
PERMANENT_ERRORS = {"InvalidParameterValueException", "ResourceNotFoundException"}

log = logging.getLogger(__name__)


def run(
    event: CloudFormationCustomResourceEvent,
    concurrency_of: Callable[[str], FunctionConcurrency],
    clock: Clock,
) -> None:
    if event.request_type == "Delete":
        succeed(event, event.physical_resource_id)
        return
    try:
        properties, before = event.resource_properties, event.get("OldResourceProperties") or {}
        function, refusal = concurrency_of(properties["FunctionName"]), ""
        if properties["Mode"] == "auto":
            refusal = _set_reservation(function, int(properties["Concurrency"]), clock)
        elif properties["Mode"] == "false" and before.get("Mode") == "auto":
            refusal = _set_reservation(function, None, clock)
    except Exception as error:
        log.exception("Could not set the processor's concurrency")
        fail(event, str(error))
    else:
        if refusal:
            log.warning("Lambda refused the reservation, and the deploy continues. %s", refusal)
        succeed(event, function.name, refusal)


def _set_reservation(function: FunctionConcurrency, wanted: int | None, clock: Clock) -> str:
    """Returns Lambda's reason for refusing, or "". Raises only if a needed removal fails."""
    current, refusal = None, ""
    try:
        current = _with_retries(function.reserved, clock)
        if current in (0, wanted):
            return ""
        if wanted:
            _with_retries(partial(function.reserve, wanted), clock)
            return ""
    except CallFailed as error:
        refusal = str(error)
    if current and (wanted is None or current < wanted):
        _with_retries(function.release, clock)
    return refusal


def _with_retries(call: Callable[[], T], clock: Clock) -> T:
    give_up_at = clock.time() + RETRY_SECONDS
    while True:
        try:
            return call()
        except CallFailed as error:
            if error.code in PERMANENT_ERRORS or clock.time() >= give_up_at:
                raise
        clock.sleep(RETRY_DELAY)
