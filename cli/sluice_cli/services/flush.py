"""`sluice flush`: the deployed invalidator does the work, so the caller needs few permissions."""

import json
from typing import Any

from botocore.config import Config

from sluice.aws.calls import CONFIG, calling
from sluice.ports import SluiceError
from sluice_cli.commands.terminal import counted, err, say
from sluice_cli.services.stack import Stack

# The answer can take as long as the function may run, and a silent connection may be dropped.
_INVOKE = CONFIG.merge(Config(read_timeout=910, tcp_keepalive=True))
POLL_SECONDS, WAIT_SECONDS = 5, 1800


def run(stack: Stack, *, wait: bool, as_json: bool) -> None:
    stack.announce()
    report = _invoke(stack)
    sent, errors = report["invalidations"], report["errors"]
    warnings = report.get("warnings", [])  # A stack may be older than this command.
    if not as_json:
        _show(sent, errors)
    for warning in warnings:
        say(f"Warning: {warning}", "yellow", to=err)
    if wait and not errors:
        # The alarm may have got there first, and its invalidation may still be in progress.
        _wait_for(stack, [*report["earlier"], *sent])
    if as_json:
        paths = sorted({path for each in sent for path in each["paths"]})
        result = {"paths": paths, "invalidations": sent, "errors": errors, "warnings": warnings}
        print(json.dumps(result, indent=2))
    if errors:
        raise SluiceError(f"{' '.join(errors.values())} The changes stay pending.")


def _invoke(stack: Stack) -> Any:
    function = stack.output("InvalidatorName")
    with calling(f"invoke {function}"):
        client = stack.session.client("lambda", config=_INVOKE)
        reply = client.invoke(FunctionName=function, Payload=b'{"flush": true}')
        answer = json.load(reply["Payload"])
    if reply.get("FunctionError"):
        raise SluiceError(f"The invalidator failed: {answer.get('errorMessage', answer)}")
    return answer


def _show(sent: list[Any], errors: dict[str, str]) -> None:
    if not (sent or errors):
        say("Nothing was pending.")
    for each in sent:
        changes = counted(each["changes"], "change")
        say(f"{each['distribution']}: invalidation {each['id']}, for {changes}")
        for path in each["paths"]:
            say(f"  {path}", "bold")
        if more := each["path_count"] - len(each["paths"]):
            say(f"  and {more:,} more")


def _wait_for(stack: Stack, invalidations: list[Any]) -> None:
    waiter = stack.session.client("cloudfront", config=CONFIG).get_waiter("invalidation_completed")
    for each in invalidations:
        with calling(f"wait for invalidation {each['id']}"), err.status("Waiting for CloudFront"):
            waiter.wait(
                DistributionId=each["distribution"],
                Id=each["id"],
                WaiterConfig={"Delay": POLL_SECONDS, "MaxAttempts": WAIT_SECONDS // POLL_SECONDS},
            )
    say("CloudFront has finished.", "green", to=err)
