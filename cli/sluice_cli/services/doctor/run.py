"""Chooses the checks for a stack or an account, and runs them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from attrs import frozen
from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG, calling
from sluice.aws.queues import arn_of
from sluice.ports import SluiceError
from sluice_cli.services.doctor import (
    account,
    channels,
    concurrency,
    distributions,
    queues,
    settings,
    sources,
    triggers,
)
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.progress import OnProgress, ignore
from sluice_cli.services.stack import NoStack, Stack, StackOptions

Checks = dict[str, Callable[[], Findings]]
"""Each check, under a name that completes the words "Could not check"."""


@frozen
class NotDeployed:
    account: str
    region: str
    reason: str
    """Why no stack was found."""


@frozen
class CheckResult:
    name: str
    has_passed: bool
    new_findings: list[Finding]
    """It leaves out any finding that an earlier check has already made."""


def choose_checks(
    options: StackOptions,
    queue_names: Sequence[str] = (),
    *,
    notify: bool = False,
    on_progress: OnProgress = ignore,
) -> tuple[Stack | NotDeployed, Checks]:
    """Returns what would be checked, and the checks for `run_checks`.

    With `notify`, one of the checks sends a test notice, and reports on it to `on_progress`.
    """
    session = options.find_session()
    subject: Stack | NotDeployed
    try:
        subject = options.find_stack()
        checks = checks_of_stack(subject, notify, on_progress)
    except NoStack as error:
        if notify:
            raise
        subject = NotDeployed(_account_id(session), session.region_name, str(error))
        checks = _of_account(session, options.planned_parameters())
        if options.stack:  # A named stack that is missing is probably a typo, so CI must fail.
            fix = "Check the stack's name, --profile and --region, or deploy the stack."
            checks["the stack"] = partial(iter, [Finding(str(error), fix)])
    for name in queue_names:
        checks[f"the queue {name}"] = partial(_check_named_queue, session, name)
    return subject, checks


def run_checks(checks: Checks) -> Iterator[CheckResult]:
    """A check that cannot be made becomes a finding, and the other checks still run."""
    known: list[Finding] = []
    for name, check in checks.items():
        found = list(_with_errors_as_findings(name, check))
        new = [each for each in found if each not in known]
        known += new
        yield CheckResult(name, all(each.is_warning for each in found), new)


def checks_of_stack(stack: Stack, notify: bool = False, on_progress: OnProgress = ignore) -> Checks:
    session, parameters = stack.session, stack.parameters
    checks: Checks = {"the last deploy": partial(account.last_deploy, stack)}
    if not stack.outputs and stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        return checks | _of_account(session, parameters)
    stack.require_sluice()
    checks |= {
        "the settings": partial(settings.check, stack),
        "the buckets' events": partial(sources.buckets, stack),
        "the triggers": partial(triggers.check, stack),
        "the distributions": partial(distributions.check, stack),
        "the notice channels": partial(channels.check, stack),
        "the regions": partial(account.regions, session, parameters),
        "the KMS keys": partial(account.kms_keys, stack),
    }
    if "ProcessorName" in stack.outputs:
        checks["the reserved concurrency"] = partial(concurrency.reservation, stack)
    dlqs = account.listed_in(parameters, "DeadLetterQueueArns", "CollectedQueueArns")
    for arn in account.listed_in(parameters, "RetryTargetArns", *account.MEASURED_QUEUES):
        if arns.is_queue(arn) and account.is_in_region(stack, arn) and arn not in dlqs:
            checks[f"the queue {arns.name_of(arn)}"] = partial(queues.check, session, arn)
    if dlqs:
        checks["the sources of your dead letters"] = partial(_check_source_queues, session, dlqs)
    if notify:
        checks["a test notice"] = partial(channels.send_test, stack, on_progress)
    return checks


def _of_account(session: Session, parameters: Mapping[str, str]) -> Checks:
    """The checks for a stack that has not been deployed, or whose first deploy failed."""
    return {
        "the quota": partial(concurrency.quota, session, parameters),
        "the regions": partial(account.regions, session, parameters),
    }


def _account_id(session: Session) -> str:
    with calling("find your account"):
        return session.client("sts", config=CONFIG).get_caller_identity()["Account"]


def _check_named_queue(session: Session, name: str) -> Findings:
    return queues.check(session, arn_of(session, name))


def _check_source_queues(session: Session, dlqs: list[str]) -> Findings:
    for arn in queues.sources_of(session, dlqs):
        name = f"the queue {arns.name_of(arn)}"
        yield from _with_errors_as_findings(name, partial(queues.check, session, arn))


def _with_errors_as_findings(name: str, check: Callable[[], Findings]) -> Findings:
    try:
        with calling(f"check {name}"):
            yield from check()
    except SluiceError as error:
        fix = "Check that the resource exists, and that your credentials may read it."
        yield Finding(str(error), fix)
