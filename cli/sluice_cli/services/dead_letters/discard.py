"""Deletes a group's letters. An interrupted discard can be run again."""

from itertools import islice

from attrs import frozen

from sluice.inspector.state import Group, archive_key
from sluice.ports import MAX_WRITES
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import Advanced, OnProgress, ignore

BATCH_SIZE = MAX_WRITES - 1  # Each transaction also writes the group's counts.


@frozen
class DiscardPlan:
    group: Group
    planned_at: float
    """Letters that are collected after this time stay, since the user did not confirm them."""


def plan_discard(service: DeadLetterService, group_id: str) -> DiscardPlan:
    """Says what `run_discard` would delete, and changes nothing."""
    now = service.ports.clock.time()
    return DiscardPlan(service.find_group(group_id), now)


def run_discard(
    service: DeadLetterService, plan: DiscardPlan, on_progress: OnProgress = ignore
) -> int:
    """Returns the number of letters that it deleted."""
    group, discarded = plan.group, 0
    with service.wait_for_lease(on_progress) as lease:
        on_progress(Advanced("Discarding", 0, group.count))
        entries = (e for e in service.index.entries([group]) if e.collected_at <= plan.planned_at)
        while batch := list(islice(entries, BATCH_SIZE)):
            lease.renew()
            service.ports.archive.delete_many([archive_key(entry.letter) for entry in batch])
            service.index.remove(group.id, batch, retried=False)
            discarded += len(batch)
            on_progress(Advanced("Discarding", discarded, group.count))
    return discarded
