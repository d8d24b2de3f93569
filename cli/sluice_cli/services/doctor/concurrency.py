"""The processor's reserved concurrency, and the account's quota for it."""

from collections.abc import Mapping

from boto3 import Session

from sluice.aws.calls import CONFIG
from sluice.aws.concurrency import FunctionConcurrency
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

KEPT_UNRESERVED = 100  # Lambda keeps this much, or the whole quota if that is less.
LEAST_MAXIMUM = 2  # Of an event source mapping.


def quota(session: Session, parameters: Mapping[str, str]) -> Findings:
    """For a stack that is yet to be deployed. Only `true` can fail a deploy."""
    insists = parameters.get("ReserveConcurrency") == "true"
    if not insists or parameters.get("EnableProcessor") == "false":
        return
    if (free := _unreserved(session)) - (needed := _needed(parameters)) < KEPT_UNRESERVED:
        yield Finding(
            f"The Lambda concurrency quota leaves {free} unreserved, too few to reserve {needed}, "
            "so the deploy would roll back.",
            "Deploy with ReserveConcurrency=auto, which keeps every limit, or ask for more quota.",
        )


def reservation(stack: Stack) -> Findings:
    name, mode = stack.output("ProcessorName"), stack.parameters.get("ReserveConcurrency")
    held = FunctionConcurrency(stack.session.client("lambda", config=CONFIG), name).reserved()
    needed = _needed(stack.parameters)

    def has_room() -> bool:
        return _unreserved(stack.session) + (held or 0) - needed >= KEPT_UNRESERVED

    reserve = (
        f"aws lambda put-function-concurrency --function-name {name} "
        f"--reserved-concurrent-executions {needed}"
    )
    if held and held < needed:
        yield Finding(
            f"The processor has a reserved concurrency of {held}, and its queue may start {needed} "
            "instances, so batches are throttled.",
            reserve
            if mode != "false" and has_room()
            else f"aws lambda delete-function-concurrency --function-name {name}",
        )
    elif held is None and mode == "auto" and has_room():
        yield Finding("The processor has no reserved concurrency, and the quota has room.", reserve)


def _needed(parameters: Mapping[str, str]) -> int:
    wanted = parameters.get("ProcessorConcurrency", "")
    return max(int(wanted) if wanted.isdecimal() else 1, LEAST_MAXIMUM)


def _unreserved(session: Session) -> int:
    limit = session.client("lambda", config=CONFIG).get_account_settings()["AccountLimit"]
    return limit.get("UnreservedConcurrentExecutions", 0)
