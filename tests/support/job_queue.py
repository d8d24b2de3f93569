"""A queue with FIFO groups, redrive and retention, that stays quick with 10,000 messages."""

import heapq
import itertools
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from sluice.ports import CallFailed, Depth, Message, Outgoing
from sluice.sqs_limits import fits, is_group_id

DEDUPLICATES_FOR = 300
MAX_VISIBILITY_TIMEOUT = 12 * 3600


@dataclass
class Entry:
    id: str
    sent: Outgoing
    sent_at: float
    hidden_until: float = 0.0
    receives: int = 0
    system: dict = field(default_factory=dict)


class JobQueue:
    def __init__(self, clock, name="jobs", *, retention=14 * 86400, max_receives=1000):
        self.url, self._clock = f"https://sqs.example/123456789012/{name}", clock
        self._retention, self._max_receives = retention, max_receives
        self.messages, self.history, self.redriven, self.expired = {}, [], [], []
        self._agenda, self._order = [], itertools.count()
        self._groups, self._seen_ids = defaultdict(deque), {}

    def send(self, body, attributes):
        self.send_many([Outgoing(body, attributes)])

    def send_many(self, messages):
        now = self._clock.time()
        for each in messages:
            has_good_ids = all(map(is_group_id, filter(None, [each.group, each.deduplication_id])))
            lacks_group = self._is_fifo and not each.group
            if not (fits(each.body, each.attributes) and has_good_ids) or lacks_group:
                raise CallFailed("SQS refuses the message", "InvalidParameterValue")
            if self._is_fifo:
                id_ = each.deduplication_id or each.body
                if now - self._seen_ids.get(id_, -DEDUPLICATES_FOR) < DEDUPLICATES_FOR:
                    continue
                self._seen_ids[id_] = now
            entry = Entry(f"{self.url.rpartition('/')[2]}-{len(self.history)}", each, now)
            self.history.append(entry)
            self.messages[entry.id] = entry
            if self._is_fifo:
                self._groups[each.group].append(entry)
            else:
                self._hide(entry, 0)

    def put(self, body, attributes=None, group=None, **system):
        """As AWS puts a dead letter here."""
        self.send_many([Outgoing(body, attributes or {}, group, str(len(self.history)))])
        self.history[-1].system = system

    def forget_deleted(self):
        """For a measurement of memory. `history` keeps its length, from which ids are made."""
        self.history = [None] * len(self.history)
        self._agenda = sorted(each for each in self._agenda if each[2].id in self.messages)

    def retention(self):
        return self._retention

    def depth(self):
        now = self._clock.time()
        counts = Counter(each.hidden_until > now for each in self.messages.values())
        return Depth(counts[False], counts[True])

    def receive(self, *, wait, visibility_timeout):
        batch = []
        for entry in self._fifo_heads() if self._is_fifo else self._visible():
            if self._clock.time() - entry.sent_at > self._retention:
                self.expired.append(self.messages.pop(entry.id))
            elif entry.receives >= self._max_receives:
                self.redriven.append(self.messages.pop(entry.id))
            else:
                entry.receives += 1
                self._hide(entry, visibility_timeout)
                batch.append(self._as_message(entry))
                if len(batch) == 10:
                    break
        return batch

    def next_visible_at(self):
        if self._is_fifo:
            heads = filter(None, map(self._head, self._groups.values()))
            return min((max(each.hidden_until for each in head) for head in heads), default=None)
        return self._agenda[0][0] if self._agenda else None

    def delete(self, receipts):
        for entry in filter(None, map(self._newest, receipts)):
            del self.messages[entry.id]

    def release(self, receipts):
        self.set_visibility(dict.fromkeys(receipts, 0))

    def set_visibility(self, seconds_by_receipt):
        for receipt, seconds in seconds_by_receipt.items():
            assert isinstance(seconds, int)
            assert 0 <= seconds < MAX_VISIBILITY_TIMEOUT
            if entry := self._newest(receipt):
                self._hide(entry, seconds)

    @property
    def _is_fifo(self):
        return self.url.endswith(".fifo")

    def _visible(self):
        while self._agenda and self._agenda[0][0] <= self._clock.time():
            at, _, entry = heapq.heappop(self._agenda)
            if entry.id in self.messages and entry.hidden_until == at:
                yield entry

    def _fifo_heads(self):
        """A group gives nothing while one of its messages is in flight."""
        for head in map(self._head, self._groups.values()):
            if all(each.hidden_until <= self._clock.time() for each in head):
                yield from head

    def _head(self, group):
        while group and group[0].id not in self.messages:
            group.popleft()
        return [each for each in itertools.islice(group, 20) if each.id in self.messages]

    def _hide(self, entry, seconds):
        entry.hidden_until = self._clock.time() + seconds
        if not self._is_fifo:
            heapq.heappush(self._agenda, (entry.hidden_until, next(self._order), entry))

    def _newest(self, receipt):
        id_, receives = receipt.split("/")
        entry = self.messages.get(id_)
        return entry if entry and entry.receives == int(receives) else None

    def _as_message(self, entry):
        sent, sequence = entry.sent, entry.id.rpartition("-")[2] if self._is_fifo else None
        system = {"MessageGroupId": sent.group, "SequenceNumber": sequence, **entry.system}
        system["MessageDeduplicationId"] = sent.deduplication_id if self._is_fifo else None
        return Message(
            entry.id,
            f"{entry.id}/{entry.receives}",
            sent.body,
            entry.sent_at,
            sent.attributes,
            entry.receives,
            sent.group,
            sequence,
            {name: text for name, text in system.items() if text},
        )
