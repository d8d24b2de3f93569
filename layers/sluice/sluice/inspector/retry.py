"""Sends letters back, for the inspector and for `sluice dlq retry`.

A letter leaves the index only after it was sent, so a kill can send it twice and never loses it.
"""

import logging
from collections import Counter
from collections.abc import Container, Iterable
from contextlib import suppress
from functools import partial
from itertools import takewhile

from sluice import arns
from sluice.inspector import archive, identity, outgoing, policy
from sluice.inspector.interpret import UNINTERPRETED, interpret
from sluice.inspector.letter_index import LetterIndex, in_order
from sluice.inspector.outgoing import Edit
from sluice.inspector.ports import Ports, Targets
from sluice.inspector.settings import Settings
from sluice.inspector.state import RETRY_LEASE, Entry, Group, RetryCounts, archive_key
from sluice.lease import Lease
from sluice.ports import (
    Archive,
    CallFailed,
    Clock,
    Conflict,
    SluiceError,
    Store,
)

LEASE_SECONDS = 60.0  # Short, as a person may be waiting for it.
UNSENDABLE_IN_A_PASS = 100  # After these, a group lets the other groups go first.

log = logging.getLogger(__name__)


class Unsendable(SluiceError):
    """No later try would send this letter, so the others of its group go past it."""


def take_lease(index: Store, clock: Clock) -> Lease | None:
    """Whoever holds it may remove letters."""
    return Lease.take(index, RETRY_LEASE, clock, LEASE_SECONDS)


class Sender:
    def __init__(
        self,
        catalogue: LetterIndex,
        bucket: Archive,
        targets: Targets,
        clock: Clock,
        lease: Lease,
        rate: float,
    ) -> None:
        self._catalogue, self._bucket, self._targets = catalogue, bucket, targets
        self._clock, self._lease = clock, lease
        self._interval, self.next_at = 1 / rate, 0.0

    def send(
        self,
        entry: Entry,
        group: Group,
        target: str,
        *,
        is_automatic: bool,
        edit: Edit | None = None,
    ) -> bool:
        """Returns whether the letter was still in the archive, and so was sent."""
        catalogue, queue = self._catalogue, group.signature.queue
        self._lease.renew()
        try:
            message = archive.fetch(self._bucket, entry.letter)
        except archive.NotInArchive as error:
            log.warning("%s Its entry is dropped.", error)
            catalogue.remove(group.id, [entry], retried=False)
            return False
        letter = interpret(message, queue)
        reading = outgoing.edited(letter.envelope, edit) if edit else letter.envelope
        sending = outgoing.build(message, reading, entry.letter, is_fifo=target.endswith(".fifo"))
        # Without its parsing, the whole envelope would be sent in place of the payload.
        is_misread = reading.type == UNINTERPRETED and bool(group.signature.target)
        if (
            reading.payload is None
            or (is_misread and not edit)
            or not outgoing.is_accepted(target, sending)
        ):
            raise Unsendable(
                f"The letter {entry.letter} holds nothing that {arns.name_of(target)} could take. "
                f"`sluice dlq export {group.id}` prints it, to repair it for `retry --from`."
            )
        self._wait_turn()
        if is_automatic:
            passes = catalogue.passes([letter.fingerprint]).get(letter.fingerprint, RetryCounts())
            catalogue.save_passes(letter.fingerprint, identity.with_pass(passes, entry.retries + 1))
        if arns.is_function(target):
            self._targets.invoke(target, reading.payload)
        else:
            self._targets.queue(target).send_many([sending])
        catalogue.remove(group.id, [entry], retried=True)
        with suppress(CallFailed):  # Nothing points to it now.
            self._bucket.delete_many([archive_key(entry.letter)])
        return True

    def _wait_turn(self) -> None:
        clock = self._clock
        self._lease.renew()
        while (left := self.next_at - clock.time()) > 0:
            clock.sleep(min(left, LEASE_SECONDS / 4))
            self._lease.renew()
        self.next_at = clock.time() + self._interval


def return_what_is_due(
    ports: Ports, catalogue: LetterIndex, settings: Settings, found: Iterable[Group], until: float
) -> list[str] | None:
    """Returns what went wrong, or None if someone else is returning letters."""
    verdicts = [(g, policy.decide(g, settings, ports.scope)) for g in found if g.count]
    retried = {g.id: (g, verdict.target) for g, verdict in verdicts if not verdict.why_kept}
    unsendable = {id_ for id_, (group, _) in retried.items() if group.unsendable}
    now, problems = ports.clock.time(), dict[str, str]()
    shelves = [
        (group.id, retries, now - policy.delay(retries, settings))
        for group, _ in retried.values()
        for retries in group.by_retries
        if retries < settings.max_retries
    ]

    def one_pass(sender: Sender) -> set[str]:
        """Returns the groups that made way for the others."""
        marked, stopped = Counter[str](), set(problems)
        streams = [
            takewhile(partial(_is_due, by, stopped), catalogue.shelf(id_, retries))
            for id_, retries, by in shelves
        ]
        for entry in in_order(streams):
            if max(ports.clock.time(), sender.next_at) > until:
                return set()
            if entry.group in stopped:
                continue
            try:
                try:
                    sender.send(entry, *retried[entry.group], is_automatic=True)
                except Unsendable:
                    unsendable.add(entry.group)
                    catalogue.mark_unsendable(entry)
                    marked[entry.group] += 1
            except Conflict:
                raise
            except SluiceError as error:
                problems[entry.group] = f"Group {entry.group} cannot be returned. {error}"
            if entry.group in problems or marked[entry.group] >= UNSENDABLE_IN_A_PASS:
                stopped.add(entry.group)
        return stopped - problems.keys()

    if shelves:
        if not (lease := take_lease(ports.index, ports.clock)):
            return None
        with lease:
            sender = Sender(
                catalogue, ports.archive, ports.targets, ports.clock, lease, settings.retry_rate
            )
            while shelves:
                unfinished = one_pass(sender)
                shelves = [shelf for shelf in shelves if shelf[0] in unfinished]
    return [*problems.values(), *(_of_unsendable(*retried[id_]) for id_ in sorted(unsendable))]


def _of_unsendable(group: Group, target: str) -> str:
    return (
        f"Group {group.id} holds letters that {arns.name_of(target)} could never take. "
        f"`sluice dlq export {group.id}` prints them, to repair them for `retry --from`."
    )


def _is_due(collected_by: float, failed_groups: Container[str], entry: Entry) -> bool:
    """A letter that is not due holds back the later ones, which keeps them in order."""
    return entry.collected_at <= collected_by and entry.group not in failed_groups
