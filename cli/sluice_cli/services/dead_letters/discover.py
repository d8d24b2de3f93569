"""Lists a region's dead-letter queues. It needs no stack, and changes nothing.

Few roles may read every service, so a call that fails becomes a `Problem`, and the search goes on.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Literal, get_args

from attrs import evolve, frozen
from boto3 import Session

from sluice import arns
from sluice.aws.account import NOT_FOUND, AwsAccount, action_of
from sluice.aws.calls import CONFIG, calling, in_parallel
from sluice.ports import CallFailed, DlqUse, Place, SluiceError
from sluice.wiring import Wiring
from sluice_cli.services.progress import OnProgress, Working, ignore

PLACES: tuple[Place, ...] = get_args(Place)
SLUICE_TAG = "sluice:part"
DENIED = {"AccessDenied", "AccessDeniedException", "AuthorizationError"}
UNREACHABLE = {"EndpointConnectionError", "ConnectTimeoutError", "ReadTimeoutError"}
# MassTransit moves failures to NAME_error, and NServiceBus to error. AWS has no record of that.
LOOKS_LIKE_A_DLQ = re.compile(r"dlq|dead[-_]?letter|(^|[-_])(errors?|poison)(\.fifo)?$", re.I)

Status = Literal[
    "ok",
    "unchecked",
    "unreadable",
    "deleted",
    "other account",
    "other region",
    "work queue",
    "sluice",
]
"""An unchecked or unreadable queue may turn out to be a work queue, or one of Sluice's own."""


@frozen
class DeadLetterQueue:
    arn: str
    uses: list[DlqUse]
    status: Status
    depth: int | None = None
    retention: int | None = None


@frozen
class Problem:
    """The calls of one kind that failed for the same reason."""

    action: str
    code: str
    first_error: str
    unread: list[str]
    """What the calls were for: a place, "queues", "queue tags" or "queue consumers"."""

    @property
    def service(self) -> str:
        return self.action.partition(":")[0]

    @property
    def is_denied(self) -> bool:
        return self.code in DENIED


@frozen
class Discovery:
    account: str
    """Empty if STS cannot be reached and no queue is listed."""
    region: str
    dlqs: list[DeadLetterQueue]
    all_queues: list[str] | None
    """None if the queues could not be listed."""
    lookalikes: list[str]
    """Queues that have the name of a dead-letter queue, but that nothing names as one."""
    kms_keys: dict[str, str]
    """The key of each encrypted dead-letter queue and retry target, as SQS gives it."""
    problems: list[Problem]


def discover_queues(session: Session, on_progress: OnProgress = ignore) -> Discovery:
    if not (region := session.region_name):
        raise SluiceError("No AWS region is set. Give --region.")
    on_progress(Working("Listing queues"))
    account = _account_id(session)
    search = _Search(AwsAccount(Wiring(session=session).client))
    all_queues = search.list_queues()
    if all_queues and not account:
        account = all_queues[0].split(":")[4]

    uses: list[DlqUse] = []
    for place in PLACES:
        on_progress(Working(f"Looking for dead-letter queues: {place}"))
        uses += search.read_place(place)
    if not search.has_read_anything:
        raise SluiceError(f"Nothing could be read in {region}. {search.failures[0][1]}")

    on_progress(Working("Reading the dead-letter queues"))
    describe = partial(search.describe, account=account, region=region, listed=all_queues or [])
    dlqs = search.with_work_queues(in_parallel(describe, _by_queue(uses)))
    targets = {use.target for dlq in dlqs for use in dlq.uses if arns.is_queue(use.target)}
    in_parallel(search.read_key, [arn for arn in targets if not elsewhere(arn, account, region)])

    known = {arn for use in uses for arn in (use.queue, use.source)}
    others = sorted(set(all_queues or []) - known)
    lookalikes = [arn for arn in others if LOOKS_LIKE_A_DLQ.search(arns.name_of(arn))]
    problems = _problems(search.failures)
    return Discovery(account, region, dlqs, all_queues, lookalikes, search.kms_keys, problems)


def elsewhere(arn: str, account: str, region: str) -> Status | None:
    its_region, its_account = arn.split(":")[3:5]
    if its_region != region:
        return "other region"
    return "other account" if account and its_account != account else None


class _Search:
    """Reads the account, and keeps the failures in place of raising them."""

    def __init__(self, account: AwsAccount) -> None:
        self._account = account
        self.has_read_anything = False
        self.failures: list[tuple[str, CallFailed]] = []
        self.kms_keys: dict[str, str] = {}

    def list_queues(self) -> list[str] | None:
        try:
            return self._account.queues()
        except CallFailed as error:
            self.failures.append(("queues", error))
            return None

    def read_place(self, place: Place) -> list[DlqUse]:
        uses = []
        try:
            for found in self._account.dlq_uses(place):
                self.has_read_anything = True
                if isinstance(found, CallFailed):
                    self.failures.append((place, found))
                elif found:
                    uses.append(found)
        except CallFailed as error:
            self.failures.append((place, error))
        return uses

    def describe(
        self, uses: list[DlqUse], account: str, region: str, listed: list[str]
    ) -> DeadLetterQueue:
        arn = uses[0].queue
        if status := elsewhere(arn, account, region):
            return DeadLetterQueue(arn, uses, status)
        try:
            attributes = self._attributes(arn)
        except CallFailed as error:
            # SQS may also deny access by saying that the queue does not exist.
            if error.code in NOT_FOUND and arn not in listed:
                return DeadLetterQueue(arn, uses, "deleted")
            self.failures.append(("queues", error))
            return DeadLetterQueue(arn, uses, "unreadable")
        counts = "ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"
        depth = sum(int(attributes[name]) for name in counts)
        retention = int(attributes["MessageRetentionPeriod"])
        return DeadLetterQueue(arn, uses, self._status(arn), depth, retention)

    def with_work_queues(self, dlqs: list[DeadLetterQueue]) -> list[DeadLetterQueue]:
        readable = [dlq.arn for dlq in dlqs if dlq.status in ("ok", "unchecked")]
        statuses: dict[str, Status]
        try:
            work = self._account.work_queues(readable) if readable else set()
            statuses = dict.fromkeys(work, "work queue")
        except CallFailed as error:
            self.failures.append(("queue consumers", error))
            statuses = dict.fromkeys(readable, "unchecked")
        return [evolve(dlq, status=statuses.get(dlq.arn, dlq.status)) for dlq in dlqs]

    def read_key(self, arn: str) -> None:
        try:
            self._attributes(arn)
        except CallFailed as error:
            if error.code not in NOT_FOUND:
                self.failures.append(("queues", error))

    def _attributes(self, arn: str) -> dict[str, str]:
        attributes = self._account.queue_attributes(arn)
        if key := attributes.get("KmsMasterKeyId"):
            self.kms_keys[arn] = key
        return attributes

    def _status(self, arn: str) -> Status:
        try:
            return "sluice" if SLUICE_TAG in self._account.queue_tags(arn) else "ok"
        except CallFailed as error:
            self.failures.append(("queue tags", error))
            return "unchecked"


def _account_id(session: Session) -> str:
    """The call needs no permission, so a refusal means that the credentials are missing or bad."""
    try:
        with calling("find your AWS account"):
            return session.client("sts", config=CONFIG).get_caller_identity()["Account"]
    except CallFailed as error:
        if error.code in UNREACHABLE:  # A private network may still reach the other services.
            return ""
        raise


def _by_queue(uses: Iterable[DlqUse]) -> list[list[DlqUse]]:
    by_queue = defaultdict(list)
    for use in dict.fromkeys(uses):  # Each version of a function repeats its use.
        by_queue[use.queue].append(use)
    return [by_queue[arn] for arn in sorted(by_queue, key=lambda arn: (arns.name_of(arn), arn))]


def _problems(failures: Iterable[tuple[str, CallFailed]]) -> list[Problem]:
    problems: dict[tuple[str, str], Problem] = {}
    for unread, error in failures:
        key = action_of(error), error.code
        problem = problems.setdefault(key, Problem(*key, str(error), []))
        if unread not in problem.unread:
            problem.unread.append(unread)
    return list(problems.values())
