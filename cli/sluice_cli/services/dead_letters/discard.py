"""Deletes letters. An interrupted discard can be run again."""

from collections import Counter
from collections.abc import Container
from itertools import islice

from attrs import frozen

from sluice.inspector.state import Entry, Group, archive_key
from sluice.ports import MAX_WRITES
from sluice_cli.services.dead_letters import search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import Advanced, OnProgress, ignore

BATCH_SIZE = MAX_WRITES - 1  # Each transaction also writes the group's counts.


@frozen
class DiscardPlan:
    groups: list[Group]
    counts: dict[str, int]
    """How many of each group's letters are to be deleted."""
    letters: Container[str] | None
    """Their ids, unless they are all of the groups' letters."""
    planned_at: float
    """Letters that are collected after this time stay, since the user did not confirm them."""
    keys: tuple[str, ...] = ()
    """If the letters were picked by their keys, no others need to be read."""

    @property
    def group(self) -> Group:
        return self.groups[0]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


def plan_discard(
    service: DeadLetterService,
    group_id: str | None,
    wanted: search.Filter = search.EVERYTHING,
    on_progress: OnProgress = ignore,
) -> DiscardPlan:
    """Says what `run_discard` would delete, and changes nothing."""
    now = service.ports.clock.time()
    groups = search.groups_of(service, group_id, wanted, on_progress)
    letters = search.letter_ids(service, groups, wanted, on_progress)
    counts = {g.id: g.count for g in groups} if letters is None else Counter(letters.values())
    planned = [each for each in groups if each.id in counts]
    return DiscardPlan(planned, counts, letters, now, wanted.keys)


def run_discard(
    service: DeadLetterService, plan: DiscardPlan, on_progress: OnProgress = ignore
) -> int:
    """Returns the number of letters that it deleted."""
    discarded = 0

    def is_planned(entry: Entry) -> bool:
        lease.renew()  # Passing over the other letters of a large group can take long.
        return search.is_planned(entry, plan.letters, plan.planned_at)

    with service.wait_for_lease(on_progress) as lease:
        on_progress(Advanced("Discarding", 0, plan.total))
        for group in plan.groups:
            entries = filter(is_planned, search.entries_of(service, [group], plan.keys))
            while batch := list(islice(entries, BATCH_SIZE)):
                service.ports.archive.delete_many([archive_key(entry.letter) for entry in batch])
                service.index.remove(group.id, batch, retried=False)
                discarded += len(batch)
                on_progress(Advanced("Discarding", discarded, plan.total))
    return discarded
