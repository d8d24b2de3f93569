"""A round's automatic retries: every letter whose backoff has passed, the oldest first.

If a send fails, the rest of that group waits for the next round, which keeps its letters in order.
The other groups carry on.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import takewhile

from sluice.inspector import policy, problems
from sluice.inspector.letter_index import LetterIndex, in_order
from sluice.inspector.retry import Sender, Unsendable
from sluice.inspector.scope import Scope
from sluice.inspector.settings import Settings
from sluice.inspector.state import Entry, Group
from sluice.ports import Clock, Conflict, SluiceError

# Finding that a letter is unsendable costs a read from S3. After this many, its group is deferred
# until the other groups have had their turn.
MAX_UNSENDABLE_PER_TURN = 100


class AutoRetry:
    def __init__(
        self,
        index: LetterIndex,
        clock: Clock,
        groups: Iterable[Group],
        settings: Settings,
        scope: Scope,
    ) -> None:
        self._index, self._clock, self._settings = index, clock, settings
        self._began = clock.time()
        self._groups: dict[str, Group] = {}
        self._target_of: dict[str, str] = {}
        for group in groups:
            if group.count and (decision := policy.decide(group, settings, scope)).is_retried:
                self._groups[group.id], self._target_of[group.id] = group, decision.target
        self._with_unsendable = {id_ for id_, group in self._groups.items() if group.unsendable}
        self._failures: dict[str, str] = {}

    @property
    def has_candidates(self) -> bool:
        """Whether any letter has retries left. Its backoff may not have passed yet."""
        return any(map(self._counts_with_retries_left, self._groups))

    @property
    def problems(self) -> list[str]:
        """Describes each group whose send failed, and each that holds unsendable letters."""
        unsendable = sorted(self._with_unsendable)
        return [
            *self._failures.values(),
            *(problems.unsendable_group(id_, self._target_of[id_]) for id_ in unsendable),
        ]

    def send_due(self, sender: Sender, until: float) -> None:
        waiting = list(self._groups)
        while waiting:
            deferred = self._take_turn(waiting, sender, until)
            waiting = [id_ for id_ in waiting if id_ in deferred]

    def _take_turn(self, group_ids: list[str], sender: Sender, until: float) -> set[str]:
        """Sends the due letters of these groups. Returns the groups that need another turn."""
        unsendable, stopped = Counter[str](), set[str]()
        streams = [
            self._due_entries(id_, retries, stopped)
            for id_ in group_ids
            for retries in self._counts_with_retries_left(id_)
        ]
        for entry in in_order(streams):
            if max(self._clock.time(), sender.next_send_at) > until:
                return set()
            if entry.group in stopped:
                continue
            try:
                unsendable[entry.group] += not self._send_or_mark(entry, sender)
            except Conflict:  # The lease may be lost, so nothing more may be sent.
                raise
            except SluiceError as error:
                self._failures[entry.group] = problems.send_failed(entry.group, error)
            if entry.group in self._failures or unsendable[entry.group] >= MAX_UNSENDABLE_PER_TURN:
                stopped.add(entry.group)
        return stopped - self._failures.keys()

    def _send_or_mark(self, entry: Entry, sender: Sender) -> bool:
        """Returns whether the letter was sendable. If not, no later round will try it."""
        try:
            group, target = self._groups[entry.group], self._target_of[entry.group]
            sender.send(entry, group, target, is_automatic=True)
        except Unsendable:
            self._with_unsendable.add(entry.group)
            self._index.mark_unsendable(entry)
            return False
        return True

    def _counts_with_retries_left(self, group_id: str) -> list[int]:
        counts = self._groups[group_id].by_retries
        return [retries for retries in counts if retries < self._settings.max_retries]

    def _due_entries(self, group_id: str, retries: int, stopped: Container[str]) -> Iterator[Entry]:
        """Ends at the first letter that is not due, so that no later letter overtakes it."""
        collected_by = self._began - policy.delay(retries, self._settings)
        return takewhile(
            lambda entry: entry.collected_at <= collected_by and group_id not in stopped,
            self._index.entries_at(group_id, retries),
        )
