"""Sends letters back, for the inspector and for `sluice dlq retry`.

A letter leaves the index only after it was sent, so a kill can send it twice and never loses it.
"""

import hashlib
import logging
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import takewhile

from attrs import evolve, frozen

from sluice import arns
from sluice.inspector import archive, identity, policy, shapes
from sluice.inspector.groups import Group
from sluice.inspector.interpret import UNINTERPRETED, Letter, interpret
from sluice.inspector.letter_index import Entry, LetterIndex, Passes, in_order
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.lease import Lease
from sluice.letters import LABEL, ROW, carrying
from sluice.ports import Attribute, CallFailed, Conflict, Message, Outgoing, SluiceError
from sluice.sqs_limits import fits, is_group_id

LEASE_LASTS = 60.0  # Short, as a person may be waiting for it.
DEFAULT_GROUP = "uploads"  # What the inbox's rule gives its events.
UNSENDABLE_IN_A_PASS = 100  # After these, a group lets the other groups go first.

log = logging.getLogger(__name__)


class Unsendable(SluiceError):
    """No later try would send this letter, so the others of its group go past it."""


@frozen
class Edit:
    body: str
    attributes: Mapping[str, Attribute]


def take_lease(ports: Ports) -> Lease | None:
    """Whoever holds it may remove letters."""
    return Lease.take(ports.index, "returns", ports.clock, LEASE_LASTS)


class Sender:
    def __init__(self, ports: Ports, catalogue: LetterIndex, lease: Lease, rate: float) -> None:
        self._ports, self._catalogue, self._lease = ports, catalogue, lease
        self._interval, self.next_at = 1 / rate, 0.0

    def send(
        self, entry: Entry, group: Group, target: str, *, counts: bool, edit: Edit | None = None
    ) -> bool:
        """`counts`: whether it is one of its `max_retries`. False: there was nothing to send."""
        ports, catalogue, queue = self._ports, self._catalogue, group.kind.queue
        self._lease.renew()
        try:
            message = archive.fetch(ports.archive, entry.letter)
        except archive.Gone as error:
            log.warning("%s Its entry is dropped.", error)
            catalogue.remove(group.id, [entry], returned=False)
            return False
        letter = interpret(message, queue)
        reading = _edited(letter.reading, edit) if edit else letter.reading
        sending = outgoing(message, reading, entry.letter, is_fifo=target.endswith(".fifo"))
        # Without its reading, the whole envelope would be sent in place of the payload.
        is_misread = reading.shape == UNINTERPRETED and bool(group.kind.target)
        if reading.payload is None or (is_misread and not edit) or not _takes(target, sending):
            raise Unsendable(
                f"The letter {entry.letter} holds nothing that {arns.name_of(target)} could take. "
                f"`sluice dlq export {group.id}` prints it, to repair it for `retry --from`."
            )
        self._wait_turn()
        if counts:
            passes = catalogue.passes([letter.fingerprint]).get(letter.fingerprint, Passes())
            catalogue.save_passes(letter.fingerprint, identity.with_pass(passes, entry.retries + 1))
        if arns.is_function(target):
            ports.targets.invoke(target, reading.payload)
        else:
            ports.targets.queue(target).send_many([sending])
        catalogue.remove(group.id, [entry], returned=True)
        with suppress(CallFailed):  # Nothing points to it now.
            ports.archive.delete_many([archive.key_of(entry.letter)])
        return True

    def _wait_turn(self) -> None:
        clock = self._ports.clock
        self._lease.renew()
        while (left := self.next_at - clock.time()) > 0:
            clock.sleep(min(left, LEASE_LASTS / 4))
            self._lease.renew()
        self.next_at = clock.time() + self._interval


def is_sendable(letter: Letter, target: str) -> bool:
    """In doubt it is, and the send decides."""
    try:
        is_fifo = target.endswith(".fifo")
        return _takes(target, outgoing(letter.message, letter.reading, letter.id, is_fifo=is_fifo))
    except Exception:  # Anyone may have written it, and it must be collected all the same.
        return True


def outgoing(message: Message, reading: shapes.Reading, letter: str, *, is_fifo: bool) -> Outgoing:
    body, attributes, label = reading.payload or "", dict(reading.attributes), reading.label
    group = reading.group or (None if label else message.group)
    # New for each pass, or FIFO would drop a second retry. The same after a kill, so it drops that.
    unique = hashlib.sha256(f"{letter}{body}".encode(errors="replace")).hexdigest()[:32]
    repeat_id = unique
    if label and (archive.DISPLACED in attributes or not fits(body, attributes)):
        attributes.pop(LABEL, None)
        if archive.DISPLACED in attributes:
            attributes[LABEL] = attributes.pop(archive.DISPLACED)
        repeat_id = carrying(label.message_id, unique)
        group = group if is_fifo else carrying(label.message_id)
    if is_fifo:
        return Outgoing(body, attributes, group or DEFAULT_GROUP, repeat_id)
    return Outgoing(body, attributes, group)


def return_what_is_due(
    ports: Ports, catalogue: LetterIndex, settings: Settings, found: Iterable[Group], until: float
) -> list[str] | None:
    """Returns what went wrong, or None if someone else is returning letters."""
    verdicts = [(g, policy.verdict(g, settings, ports.scope)) for g in found if g.count]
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
                    sender.send(entry, *retried[entry.group], counts=True)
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
        if not (lease := take_lease(ports)):
            return None
        with lease:
            sender = Sender(ports, catalogue, lease, settings.retry_rate)
            while shelves:
                unfinished = one_pass(sender)
                shelves = [shelf for shelf in shelves if shelf[0] in unfinished]
    return [*problems.values(), *(_of_unsendable(*retried[id_]) for id_ in sorted(unsendable))]


def _of_unsendable(group: Group, target: str) -> str:
    return (
        f"Group {group.id} holds letters that {arns.name_of(target)} could never take. "
        f"`sluice dlq export {group.id}` prints them, to repair them for `retry --from`."
    )


def _takes(target: str, sending: Outgoing) -> bool:
    if arns.is_function(target):
        return shapes.is_utf8(sending.body)
    ids = filter(None, [sending.group, sending.deduplication_id])
    return fits(sending.body, sending.attributes) and all(map(is_group_id, ids))


def _is_due(collected_by: float, failed_groups: Container[str], entry: Entry) -> bool:
    """A letter that is not due holds back the later ones, which keeps them in order."""
    return entry.collected_at <= collected_by and entry.group not in failed_groups


def _edited(reading: shapes.Reading, edit: Edit) -> shapes.Reading:
    attributes = {name: each for name, each in edit.attributes.items() if name != LABEL}
    if edit.body == reading.payload and LABEL in reading.attributes:
        attributes[LABEL] = reading.attributes[LABEL]
    elif reading.label:
        # An idempotency key may come with only one body, so another body is another job.
        attributes.pop(ROW, None)
    return evolve(reading, payload=edit.body, attributes=attributes)
