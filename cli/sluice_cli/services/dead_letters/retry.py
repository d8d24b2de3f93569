"""Sends letters back. Each leaves the index once it is sent, so a retry can be run again."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Literal

from attrs import evolve, frozen

from sluice.inspector import policy
from sluice.inspector.outgoing import Edit
from sluice.inspector.retry import Sender, Unsendable
from sluice.inspector.state import Entry, Group
from sluice.ports import CallFailed
from sluice_cli.services.dead_letters import exports, search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import Advanced, OnProgress, ignore


@frozen
class Route:
    group: Group
    count: int
    """How many of the group's letters are to be sent."""
    target: str


@frozen
class Refusal:
    """Why a selected group has no route."""

    group: Group
    reason: Literal["no payload", "no target", "unknown target"]
    target: str


@frozen
class RetryPlan:
    routes: list[Route]
    refusals: list[Refusal]
    export: Path | None
    skipped_lines: int
    """Lines of the export whose letter has left the index, or is not selected."""
    planned_at: float
    """Letters that are collected after this time stay, so one that fails again is not resent."""
    letters: Container[str] | None = None
    """The ids of the letters to send, if a filter or a limit leaves some out."""
    keys: tuple[str, ...] = ()
    """If the letters were picked by their keys, no others need to be read."""
    edit: Edit | None = None
    """The correction of the one letter that was picked."""

    @property
    def sources(self) -> list[str]:
        return sorted({route.group.signature.source for route in self.routes})

    @property
    def total(self) -> int:
        return sum(route.count for route in self.routes)


@frozen
class RetryResult:
    retried: int
    problems: list[str]


def plan_retry(
    service: DeadLetterService,
    group_id: str | None = None,
    export: Path | None = None,
    to: str | None = None,
    on_progress: OnProgress = ignore,
    wanted: search.Filter = search.EVERYTHING,
    limit: int | None = None,
    edit: Edit | None = None,
) -> RetryPlan:
    """Says what `run_retry` would send, and changes nothing.

    Without `group_id` it selects every group. With `export` it selects only the letters in that
    file, and reads all of it, so that a bad line is refused before anything is sent.
    `limit` takes the oldest of the selected letters that can be sent.
    """
    now = service.ports.clock.time()
    selected = search.groups_of(service, group_id, wanted, on_progress)
    groups = {group.id: group for group in selected}
    letters = search.letter_ids(service, selected, wanted, on_progress)
    counts, skipped_lines = Counter({id_: group.count for id_, group in groups.items()}), 0
    plan = RetryPlan([], [], export, 0, now, letters, wanted.keys, edit)
    if letters is not None:
        counts = Counter(letters.values())
    if export:
        counts = Counter(e.group for e in _entries(service, groups, plan))
        skipped_lines = sum(1 for _ in exports.read(export)) - counts.total()

    settings, scope = service.settings(on_progress), service.ports.scope
    named_target, routes, refusals = to and service.arn_of(to), [], []
    for id_, count in counts.items():
        group = groups[id_]
        target = named_target or policy.decide(group, settings, scope).target
        if not (group.signature.has_payload or export or edit):
            refusals.append(Refusal(group, "no payload", target))
        elif not target:
            refusals.append(Refusal(group, "no target", target))
        elif not (named_target or scope.may_send_to(target)):
            # Whoever wrote a letter chose its target, so the user must confirm an unknown one.
            refusals.append(Refusal(group, "unknown target", target))
        else:
            routes.append(Route(group, count, target))
    if limit:
        routed = {route.group.id: route.group for route in routes}
        first = islice(_entries(service, routed, plan), limit)
        letters = {entry.letter: entry.group for entry in first}
        counts = Counter(letters.values())
        routes = [evolve(r, count=counts[r.group.id]) for r in routes if counts[r.group.id]]
    return evolve(
        plan, routes=routes, refusals=refusals, skipped_lines=skipped_lines, letters=letters
    )


def run_retry(
    service: DeadLetterService, plan: RetryPlan, rate: float, on_progress: OnProgress = ignore
) -> RetryResult:
    """Sends the planned letters in their original order, at `rate` letters a second."""
    if not plan.routes:
        return RetryResult(0, [])
    ports, routes = service.ports, {route.group.id: route for route in plan.routes}
    groups = {id_: route.group for id_, route in routes.items()}
    retried, done, total, problems = 0, 0, plan.total, []
    with service.wait_for_lease(on_progress) as lease:
        on_progress(Advanced("Retrying", 0, total))
        sender = Sender(service.index, ports.archive, ports.targets, ports.clock, lease, rate)
        for entry, edit in _letters(service, groups, plan):
            lease.renew()
            route = routes.get(entry.group)
            if not (route and search.is_planned(entry, plan.letters, plan.planned_at)):
                continue
            try:
                retried += sender.send(
                    entry, route.group, route.target, is_automatic=False, edit=edit
                )
            except Unsendable as error:
                problems.append(str(error))
            except CallFailed as error:
                # The group's later letters are not sent either, which keeps them in order.
                problems.append(f"The retry of {entry.group} stopped at {entry.key}. {error}")
                del routes[entry.group]
            done += 1
            on_progress(Advanced("Retrying", done, total))
            if plan.letters is not None and done >= total:
                break
    return RetryResult(retried, problems)


def _entries(
    service: DeadLetterService, groups: Mapping[str, Group], plan: RetryPlan
) -> Iterator[Entry]:
    entries = (entry for entry, _ in _letters(service, groups, plan))
    return (entry for entry in entries if search.is_planned(entry, plan.letters, plan.planned_at))


def _letters(
    service: DeadLetterService, groups: Mapping[str, Group], plan: RetryPlan
) -> Iterator[tuple[Entry, Edit | None]]:
    if not plan.export:
        yield from ((e, plan.edit) for e in search.entries_of(service, groups.values(), plan.keys))
        return
    for line in exports.read(plan.export):
        # A letter that is no longer in the index has already been retried or discarded.
        if line.group in groups and (entry := service.index.entry(line.key)):
            yield entry, line.edit
