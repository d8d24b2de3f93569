"""Runs every check. One that cannot be made is itself a finding, and stops no other."""

import json
from collections.abc import Callable, Mapping
from functools import partial

from attrs import asdict
from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG, calling
from sluice.aws.queues import arn_of
from sluice.ports import SluiceError
from sluice_cli.commands.terminal import counted, err, say
from sluice_cli.services.doctor import account, channels, concurrency, queues, triggers, wiring
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import NoStack, Stack

Checks = dict[str, Callable[[], Findings]]


def run(checks: Checks, *, as_json: bool) -> None:
    findings: list[Finding] = []
    for name, check in checks.items():
        found = list(_safely(name, check))
        new = [each for each in found if each not in findings]
        findings += new
        if not as_json:
            say(f"{'✗' if found else '✓'} {name[0].upper()}{name[1:]}", "red" if found else "green")
            for each in new:
                say(f"    {each.problem}")
                say(f"    Fix: {each.fix}", "bold")
            if found and not new:
                say("    As above.")
    if as_json:
        print(json.dumps({"findings": [asdict(each) for each in findings]}, indent=2))
    if findings:
        raise SluiceError(f"Found {counted(len(findings), 'problem')}.")


def before_a_deploy(
    session: Session, planned: Mapping[str, str], absence: NoStack, *, was_named: bool
) -> Checks:
    """`planned` are the parameters that a first deploy would be given."""
    with calling("find your account"):
        number = session.client("sts", config=CONFIG).get_caller_identity()["Account"]
    say(f"Account {number}, {session.region_name}. {absence}", "dim", to=err)
    say("So only what a first deploy needs is checked.", "yellow", to=err)
    checks = _of_account(session, planned)
    if was_named:  # More likely a slip than a plan, and a pipeline must not pass on it.
        fix = "Check its name, --profile and --region, or deploy it."
        checks["the stack"] = lambda: iter([Finding(str(absence), fix)])
    return checks


def of_stack(stack: Stack, *, notify: bool) -> Checks:
    stack.announce()
    session, parameters = stack.session, stack.parameters
    checks: Checks = {"the last deploy": partial(account.last_deploy, stack)}
    if not stack.outputs and stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        return checks | _of_account(session, parameters)
    stack.output("SettingsPrefix")  # Refuses a stack that is not Sluice.
    checks |= {
        "the settings": partial(wiring.settings, stack),
        "the buckets' events": partial(wiring.buckets, stack),
        "the triggers": partial(triggers.check, stack),
        "the distributions": partial(wiring.distributions, stack),
        "the notice channels": partial(channels.check, stack),
        "the regions": partial(account.regions, session, parameters),
        "the keys": partial(account.keys, stack),
    }
    if "ProcessorName" in stack.outputs:
        checks["the reserved concurrency"] = partial(concurrency.reservation, stack)
    dlqs = account.named(parameters, "DeadLetterQueueArns", "CollectedQueueArns")
    for arn in account.named(parameters, "RetryTargetArns", *account.COUNTED):
        if arns.is_queue(arn) and account.is_near(stack, arn) and arn not in dlqs:
            checks[f"the queue {arns.name_of(arn)}"] = partial(queues.check, session, arn)
    if dlqs:
        checks["the sources of your dead letters"] = partial(_sources, session, dlqs)
    if notify:
        checks["a test notice"] = partial(channels.send_test, stack)
    return checks


def of_queues(session: Session, names: list[str]) -> Checks:
    return {f"the queue {name}": partial(_named_queue, session, name) for name in names}


def _of_account(session: Session, parameters: Mapping[str, str]) -> Checks:
    return {
        "the quota": partial(concurrency.quota, session, parameters),
        "the regions": partial(account.regions, session, parameters),
    }


def _named_queue(session: Session, name: str) -> Findings:
    return queues.check(session, arn_of(session, name))


def _sources(session: Session, dlqs: list[str]) -> Findings:
    for arn in queues.sources_of(session, dlqs):
        yield from _safely(f"the queue {arns.name_of(arn)}", partial(queues.check, session, arn))


def _safely(name: str, check: Callable[[], Findings]) -> Findings:
    try:
        with calling(f"check {name}"):
            yield from check()
    except SluiceError as error:
        yield Finding(str(error), "Check that it exists, and that your credentials may read it.")
