"""Takes letters from a queue: into the archive, into the index, and only then out of the queue."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from sluice.inspector import archive, grouping, identity, outgoing, policy, status
from sluice.inspector.interpret import Letter, interpret, uninterpreted
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.inspector.state import UNSENDABLE, Entry, RetryCounts, Signature, archive_key
from sluice.ports import MAX_WRITES, CallFailed, Message, Queue
from sluice.sqs_limits import MAX_BYTES, STALE_RECEIPT, size_of

HELPING = 500
# Archiving makes several copies of a letter, and a small one may stand for a large one in S3.
STEP_BYTES = 8 * MAX_BYTES
HIDE_FOR = 180
MAX_GROUPS = 500
# Further groups, each for many causes of one source. Sources can be new each time too, so letters
# that are only kept must leave room for those that go back.
MAX_REMAINDERS, MAX_RETRYABLE_REMAINDERS = 100, 500


class Collector:
    def __init__(
        self,
        ports: Ports,
        catalogue: LetterIndex,
        settings: Settings,
        renew_lease: Callable[[], None],
        until: float,
    ) -> None:
        self._ports, self._catalogue, self._settings = ports, catalogue, settings
        self._keep_lease, self._until = renew_lease, until
        self._open_groups: set[str] | None = None

    def has_any(self, arn: str) -> bool:
        """An empty receive would wait, and Lambda bills for that."""
        return self._ports.targets.queue(arn).depth().visible > 0

    def collect_batch(self, arn: str) -> bool:
        """False: the queue had none."""
        queue = self._ports.targets.queue(arn, HELPING)
        if not (waiting := deque(queue.receive(wait=1, visibility_timeout=HIDE_FOR))):
            return False
        held = {message.receipt for message in waiting}
        try:
            while waiting:
                held -= self._take_step(queue, waiting, arn)
                if self._ports.clock.time() >= self._until:
                    break
        except CallFailed:
            with suppress(CallFailed):  # While they hid, the next round would think all was well.
                queue.release(list(held))
            raise
        if held:
            queue.release(list(held))
        return True

    def _take_step(self, queue: Queue, waiting: deque[Message], arn: str) -> set[str]:
        """Collects the first of the messages, and returns their receipts."""
        vault = self._ports.archive
        letters, copies, size = [], set(), 0
        while waiting and size < STEP_BYTES:
            self._keep_lease()
            message = waiting.popleft()
            try:
                whole = archive.made_whole(vault, message)
                size += size_of(whole.body, whole.attributes)
            except CallFailed:
                raise
            except Exception as error:  # What it points to stays in the bucket.
                letters.append(uninterpreted(message, arn, error))
                size += size_of(message.body, message.attributes)
                continue
            letters.append(interpret(whole, arn))
            if whole is not message and (key := archive.overflow_key(vault, message)):
                copies.add(key)

        self._keep(letters, arn)
        receipts = [letter.message.receipt for letter in letters]
        try:
            queue.delete(receipts)
        except CallFailed as error:
            if error.code not in STALE_RECEIPT:  # If such a letter does come back, it is known.
                raise
        with suppress(CallFailed):
            vault.delete_many(list(copies))
        return set(receipts)

    def _keep(self, step: list[Letter], arn: str) -> None:
        ports, letters = self._ports, {letter.id: letter for letter in step}
        seen = self._catalogue.seen(letters)
        new = [letter for letter in letters.values() if letter.id not in seen]

        now = ports.clock.time()
        self._keep_lease()
        ports.archive.put_many(
            {archive_key(each.id): archive.text_of(each.message, arn, now) for each in new}
        )
        self._index(new, now)

    def _index(self, letters: list[Letter], now: float) -> None:
        passes = self._catalogue.passes(letter.fingerprint for letter in letters)
        by_kind = defaultdict(list)
        for letter in letters:
            by_kind[self._kind(letter)].append(letter)
        for kind, members in by_kind.items():
            fresh = grouping.start(kind, members[0].message, members[0].envelope)
            verdict = policy.decide(fresh, self._settings, self._ports.scope)
            for some in _transactions(members, passes):
                entries, left = [], {}
                for letter in some:
                    retries, name = 0, letter.fingerprint
                    if name in passes:
                        retries, passes[name] = identity.take_pass(
                            passes[name], letter.envelope, now
                        )
                        left[name] = passes[name]
                    # Judged while it is in hand, so that no retry has to read it from S3.
                    if not (verdict.why_kept or outgoing.is_sendable(letter, verdict.target)):
                        retries = UNSENDABLE
                    entries.append(Entry(kind.id, letter.id, retries, letter.order, now))
                self._keep_lease()
                self._catalogue.add(fresh, entries, [each.message.sent_at for each in some], left)

    def _kind(self, letter: Letter) -> Signature:
        if self._open_groups is None:
            self._open_groups = {
                group.id for group in status.read(self._ports.index).all_groups if group.count
            }
        known = self._open_groups
        fitting = (
            kind for kind, most in self._choices(letter) if kind.id in known or len(known) < most
        )
        kind = next(fitting, grouping.remainder(letter.signature.queue, letter.signature.queue))
        known.add(kind.id)
        return kind

    def _choices(self, letter: Letter) -> Iterator[tuple[Signature, int]]:
        """The best first, each with the number of groups at which it cannot be started."""
        kind, settings = letter.signature, self._settings
        yield kind, MAX_GROUPS
        alone = grouping.start(kind, letter.message, letter.envelope)
        # Other letters' causes must not cost this one its retries.
        if kind.is_transient or not policy.decide(alone, settings, self._ports.scope).why_kept:
            shared = grouping.retryable_remainder(kind, policy.rule_for(alone, settings))
            yield shared, MAX_GROUPS + MAX_RETRYABLE_REMAINDERS
        else:
            yield grouping.remainder(kind.queue, kind.source), MAX_GROUPS + MAX_REMAINDERS


def _transactions(letters: list[Letter], passes: dict[str, RetryCounts]) -> Iterator[list[Letter]]:
    writes_each = 3 if passes else 2
    size = (MAX_WRITES - 1) // writes_each
    return (letters[start : start + size] for start in range(0, len(letters), size))
