"""Groups the messages of any queue, and leaves them there. It needs no stack."""

from attrs import frozen
from boto3 import Session

from sluice.aws.calls import CONFIG, calling
from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.inspector import sample
from sluice.inspector.state import Group
from sluice_cli.services.progress import Note, OnProgress, Working, ignore

VISIBILITY_TIMEOUT = 120
SIDE_EFFECTS = (
    "Nothing is deleted. Each message is invisible to consumers for a moment, and its receive "
    "count goes up, which counts towards this queue's own redrive policy if it has one."
)


@frozen
class Peek:
    groups: list[Group]
    seen: int
    depth: int
    """About how many messages the queue holds."""
    is_cut_short_by_fifo: bool
    """SQS hands out no more of a message group while its first messages are in flight."""


def peek_queue(session: Session, name: str, limit: int, on_progress: OnProgress = ignore) -> Peek:
    arn = arn_of(session, name)
    with calling("reach SQS"):
        sqs = session.client("sqs", config=CONFIG)
    queue = Queues(sqs).queue(arn, limit)
    depth = queue.depth().total
    on_progress(Note(SIDE_EFFECTS, is_warning=True))
    on_progress(Working("Looking"))
    groups = sample.peek(
        queue, arn, limit, VISIBILITY_TIMEOUT, lambda n: on_progress(Working(f"Looked at {n:,}"))
    )
    seen = sum(group.count for group in groups)
    is_cut_short = seen < min(depth, limit) and arn.endswith(".fifo")
    return Peek(groups, seen, max(depth, seen), is_cut_short)
