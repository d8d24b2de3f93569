"""The inspector's read model: the groups of collected letters, and their counts."""

from attrs import frozen

from sluice import records
from sluice.inspector import grouping
from sluice.inspector.state import GROUPS_PREFIX, Group
from sluice.ports import Index


@frozen
class Status:
    all_groups: list[Group]
    """The largest comes first. A group that has been emptied is still here for 30 days."""

    @property
    def groups(self) -> list[Group]:
        """The groups that hold letters."""
        return [group for group in self.all_groups if group.count]

    @property
    def letters(self) -> int:
        return sum(group.count for group in self.all_groups)


def read(index: Index) -> Status:
    groups = (records.loads(text, Group) for _, text in index.scan(GROUPS_PREFIX))
    return Status(grouping.largest_first(groups))
