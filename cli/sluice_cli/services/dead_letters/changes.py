"""`retry` and `discard`. Each letter leaves the index as it is done, so both can be run again."""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sluice import arns
from sluice.inspector import policy
from sluice.inspector.outgoing import Edit
from sluice.inspector.retry import LEASE_SECONDS, Sender, Unsendable, take_lease
from sluice.inspector.state import Entry, Group, archive_key
from sluice.lease import Lease
from sluice.ports import MAX_WRITES, CallFailed, SluiceError
from sluice_cli.commands.terminal import counted, err, progress_bar, say
from sluice_cli.services.dead_letters import exports
from sluice_cli.services.dead_letters.service import DeadLetterService


def retry(
    office: DeadLetterService,
    typed: str | None,
    edited: Path | None,
    to: str | None,
    rate: float,
    *,
    dry_run: bool,
    as_json: bool,
) -> None:
    office.announce()
    began = office.ports.clock.time()
    groups = {g.id: g for g in ([office.group(typed)] if typed else office.groups()) if g.count}
    counts = Counter({id_: group.count for id_, group in groups.items()})
    if edited:  # This reads all of it, so a bad line stops the command before anything is sent.
        counts = Counter(entry.group for entry, _ in _edits(office, edited, groups))
        if skipped := sum(1 for _ in exports.read(edited)) - counts.total():
            say(f"Skipping {counted(skipped, 'line')}: done already, or of another group.", to=err)
    targets, refusals = _targets(office, [groups[id_] for id_ in counts], to, edited is not None)
    for id_, target in targets.items():
        verb = "would go" if dry_run else "to go"
        say(f"{id_}: {counted(counts[id_], 'letter')} {verb} to {target}", to=err)

    sent, total = 0, sum(counts[id_] for id_ in targets)
    if targets and not dry_run:
        with _lease(office) as lease, progress_bar("Retrying", total) as advance:
            sender = Sender(
                office.catalogue,
                office.ports.archive,
                office.ports.targets,
                office.ports.clock,
                lease,
                rate,
            )
            chosen = {id_: groups[id_] for id_ in targets}
            letters = _edits(office, edited, chosen) if edited else _as_they_are(office, chosen)
            for entry, edit in letters:
                # One that has failed again since waits for another run.
                if entry.collected_at > began or entry.group not in targets:
                    continue
                group, target = groups[entry.group], targets[entry.group]
                try:
                    sent += sender.send(entry, group, target, is_automatic=False, edit=edit)
                except Unsendable as error:
                    refusals.append(str(error))
                except CallFailed as error:  # The rest of its group stays behind it, in order.
                    refusals.append(f"{entry.group} is stopped at {entry.key}. {error}")
                    del targets[entry.group]
                advance(1)
    summary = (
        f"Would retry {counted(total, 'letter')}."
        if dry_run
        else f"Retried {counted(sent, 'letter')}."
    )
    print(json.dumps({"selected": total, "retried": sent}) if as_json else summary)
    if refusals:
        raise SluiceError(" ".join(refusals[:5]) + " And more." * (len(refusals) > 5))


def discard(office: DeadLetterService, typed: str, *, ask: bool, as_json: bool) -> None:
    office.announce()
    began, group, gone = office.ports.clock.time(), office.group(typed), 0
    if ask and group.count and not _is_confirmed(group):
        raise SluiceError("Nothing was discarded. Answer y, or give --yes.")
    with _lease(office) as lease, progress_bar("Discarding", group.count) as advance:
        # A letter that came after the question was not part of the answer.
        entries = (e for e in office.catalogue.entries([group]) if e.collected_at <= began)
        while some := list(islice(entries, MAX_WRITES - 1)):
            lease.renew()
            office.ports.archive.delete_many([archive_key(entry.letter) for entry in some])
            office.catalogue.remove(group.id, some, retried=False)
            gone += len(some)
            advance(len(some))
    print(json.dumps({"discarded": gone}) if as_json else f"Discarded {counted(gone, 'letter')}.")


def _targets(
    office: DeadLetterService, groups: list[Group], to: str | None, is_edited: bool
) -> tuple[dict[str, str], list[str]]:
    """A letter may name any target, so one that the stack does not know needs `--to`."""
    settings, scope = office.settings(), office.ports.scope
    named, targets, refusals = to and office.find_target(to), {}, []
    for group in groups:
        target = named or policy.decide(group, settings, scope).target
        if not (group.signature.has_payload or is_edited):
            refusals.append(f"The letters of {group.id} do not hold what was sent.")
        elif not target:
            refusals.append(f"The letters of {group.id} name no target: give one with --to.")
        elif not (named or scope.may_send_to(target)):
            refusals.append(f"{group.id} has a target outside RetryTargetArns: add --to {target}")
        else:
            targets[group.id] = target
    return targets, refusals


def _as_they_are(
    office: DeadLetterService, groups: dict[str, Group]
) -> Iterator[tuple[Entry, Edit | None]]:
    return ((entry, None) for entry in office.catalogue.entries(groups.values()))


def _edits(
    office: DeadLetterService, path: Path, groups: dict[str, Group]
) -> Iterator[tuple[Entry, Edit | None]]:
    """A letter that is no longer in the index has been retried, or discarded."""
    for line in exports.read(path):
        if line.group in groups and (entry := office.catalogue.entry(line.key)):
            yield entry, line.edit


def _lease(office: DeadLetterService) -> Lease:
    clock = office.ports.clock
    give_up_at = clock.time() + 2 * LEASE_SECONDS
    with err.status("Waiting for the inspector, or another command, to finish with the letters"):
        while not (lease := take_lease(office.ports.index, office.ports.clock)):
            if clock.time() > give_up_at:
                raise SluiceError("Another command is retrying or discarding letters. Try later.")
            clock.sleep(1)
    return lease


def _is_confirmed(group: Group) -> bool:
    source = arns.name_of(group.signature.source)
    say(f"{counted(group.count, 'letter')} from {source}: {group.cause or group.sample}", to=err)
    err.print("Delete them for good? [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
