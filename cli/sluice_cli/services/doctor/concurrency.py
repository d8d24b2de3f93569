"""Checks the processor's reserved concurrency, and the account's quota for it."""

from collections.abc import Mapping

from boto3 import Session

from sluice.aws.calls import CONFIG
from sluice.aws.concurrency import FunctionConcurrency
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

KEPT_UNRESERVED = 100  # Lambda keeps this much unreserved, or the whole quota if that is less.
MIN_MAPPING_CONCURRENCY = 2  # The lowest MaximumConcurrency of an event source mapping.


def quota(session: Session, parameters: Mapping[str, str]) -> Findings:
    """Checks a stack before it is deployed. Only ReserveConcurrency=true can fail a deploy."""
    must_reserve = parameters.get("ReserveConcurrency") == "true"
    if not must_reserve or parameters.get("EnableProcessor") == "false":
        return
    if (free := _unreserved(session)) - (needed := _needed(parameters)) < KEPT_UNRESERVED:
        yield Finding(
            f"The Lambda concurrency quota leaves {free} unreserved, too few to reserve {needed}, "
            "so the deploy would roll back.",
            "Deploy with ReserveConcurrency=auto, or ask AWS for a higher quota. The API's limits "
            "hold without a reservation.",
        )


def reservation(stack: Stack) -> Findings:
    name, mode = stack.output("ProcessorName"), stack.parameters.get("ReserveConcurrency")
    reserved = FunctionConcurrency(stack.session.client("lambda", config=CONFIG), name).reserved()
    needed = _needed(stack.parameters)

    def has_room() -> bool:
        return _unreserved(stack.session) + (reserved or 0) - needed >= KEPT_UNRESERVED

    reserve = (
        f"aws lambda put-function-concurrency --function-name {name} "
        f"--reserved-concurrent-executions {needed}"
    )
    if reserved and reserved < needed:
        yield Finding(
            f"The processor has a reserved concurrency of {reserved}, but its queue may start "
            f"{needed} instances, so Lambda throttles some batches.",
            reserve
            if mode != "false" and has_room()
            else f"aws lambda delete-function-concurrency --function-name {name}",
        )
    elif reserved is None and mode == "auto" and has_room():
        yield Finding(
            "The processor has no reserved concurrency, although the quota has room.", reserve
        )


def _needed(parameters: Mapping[str, str]) -> int:
    wanted = parameters.get("ProcessorConcurrency", "")
    return max(int(wanted) if wanted.isdecimal() else 1, MIN_MAPPING_CONCURRENCY)


def _unreserved(session: Session) -> int:
    limit = session.client("lambda", config=CONFIG).get_account_settings()["AccountLimit"]
    return limit.get("UnreservedConcurrentExecutions", 0)
