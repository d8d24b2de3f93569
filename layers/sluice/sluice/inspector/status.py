"""The inspector's read model: the groups of collected letters, and the sampled queues."""

from attrs import Factory, frozen

from sluice import records
from sluice.inspector import grouping
from sluice.inspector.state import (
    GROUPS_PREFIX,
    QUEUE_LIST_KEY,
    ROUND_LEASE,
    Group,
    QueueList,
    SampledQueue,
    problems_of,
    sampled_queue_key,
)
from sluice.lease import was_ever_taken
from sluice.ports import Index

GROUPS_IN_A_CALL = 1000


@frozen
class Status:
    all_groups: list[Group]
    """The largest comes first. A group that has been emptied is still here for 30 days."""
    sampled: dict[str, int]
    """The depth of each sampled queue that held letters in the last round, by its ARN."""
    work_queues: tuple[str, ...] = ()
    """The queues that a pattern matches, and that the last round left alone as work queues."""
    not_collected: dict[str, str] = Factory(dict)
    """The reason for each other matching queue that the last round did not collect."""
    has_run: bool = True

    @property
    def groups(self) -> list[Group]:
        """The groups that hold letters."""
        return [group for group in self.all_groups if group.count]

    @property
    def collected(self) -> int:
        return sum(group.count for group in self.all_groups)

    @property
    def letters(self) -> int:
        return self.collected + sum(self.sampled.values())


def read(index: Index) -> Status:
    queues = _queue_list(index)
    depths = dict(sorted(queues.sampled_depths.items(), key=lambda item: -item[1]))
    has_run = was_ever_taken(index, ROUND_LEASE)
    return Status(
        all_groups(index), depths, queues.work_queues, problems_of(queues.checks), has_run
    )


def sampled_groups(index: Index) -> dict[str, str]:
    """The sampled queue of each group that a digest has described, by the group's id."""
    queues = {sampled_queue_key(arn): arn for arn in _queue_list(index).sampled_depths}
    return {
        id_: queues[key]
        for key, text in index.load_many(list(queues)).items()
        for id_ in records.loads(text, SampledQueue).notified
    }


def all_groups(index: Index) -> list[Group]:
    found = index.scan(GROUPS_PREFIX, page=GROUPS_IN_A_CALL)
    return grouping.largest_first(records.loads(text, Group) for _, text in found)


def _queue_list(index: Index) -> QueueList:
    return records.Record(index, QUEUE_LIST_KEY, QueueList).get()
