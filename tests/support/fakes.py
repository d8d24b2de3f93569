"""The ports, in memory. tests/integration/test_contracts.py checks that they match AWS."""

import hashlib
import itertools
import math
from dataclasses import dataclass

from sluice.aws.claims import REMEMBER_FOR
from sluice.ports import (
    MAX_WRITES,
    CallFailed,
    Conflict,
    Depth,
    Item,
    Message,
    ObjectFacts,
    Upload,
)
from tests.support.samples import BUCKET, distribution_config

MAX_IN_FLIGHT = 120_000
MAX_ITEM_BYTES = 400_000
MAX_KEY_BYTES = 2048
RETENTION = 14 * 86400
RECEIVE_MESSAGES = 5000


@dataclass
class Queued:
    body: str
    attributes: dict
    sent_at: float
    visible_at: float = 0.0
    receives: int = 0
    deleted_at: float | None = None


class FakeQueue:
    def __init__(self, clock, url="https://sqs.example/queue"):
        self.url, self._clock = url, clock
        self.messages, self.history = {}, []
        self.misses = lambda: False
        self.shuffle = lambda _: None
        self.depth_lag = 0.0
        """The depth counts the messages that were in the queue this many seconds ago."""

    def send(self, body, attributes):
        self.history.append(Queued(body, dict(attributes), self._clock.time()))
        self.messages[f"m{len(self.history)}"] = self.history[-1]

    def depth(self):
        if self.depth_lag:
            then = self._clock.time() - self.depth_lag
            queued = (each.sent_at <= then < (each.deleted_at or math.inf) for each in self.history)
            return Depth(sum(queued), 0)
        visible = len(self._visible())
        return Depth(visible, len(self.messages) - visible)

    def receive(self, *, wait, visibility_timeout):
        give_up_at = self._clock.time() + wait
        missed = self.misses()
        while missed or not (ids := self._receivable()):
            if self._clock.time() >= give_up_at:
                return []
            self._clock.sleep(0.5)
        self.shuffle(ids)
        return [self._receive_one(id_, visibility_timeout) for id_ in ids[:RECEIVE_MESSAGES]]

    def delete(self, receipts):
        for id_ in self._newest(receipts):
            self.messages.pop(id_).deleted_at = self._clock.time()

    def release(self, receipts):
        for id_ in self._newest(receipts):
            self.messages[id_].visible_at = 0.0

    def _visible(self):
        now = self._clock.time()
        for id_ in [id_ for id_, each in self.messages.items() if now - each.sent_at > RETENTION]:
            del self.messages[id_]
        return [id_ for id_, each in self.messages.items() if each.visible_at <= now]

    def _receivable(self):
        visible = self._visible()
        return visible[: MAX_IN_FLIGHT - (len(self.messages) - len(visible))]

    def _receive_one(self, id_, seconds):
        each = self.messages[id_]
        each.visible_at, each.receives = self._clock.time() + seconds, each.receives + 1
        return Message(id_, f"{id_}/{each.receives}", each.body, each.sent_at, each.attributes)

    def _newest(self, receipts):
        """An older receipt is accepted and does nothing."""
        for id_, receives in (receipt.split("/") for receipt in receipts):
            if id_ in self.messages and self.messages[id_].receives == int(receives):
                yield id_


class FakeStore:
    def __init__(self):
        self.items, self._versions = {}, itertools.count(1)

    def load(self, key):
        return self.items.get(key)

    def swap(self, key, text, expected):
        if (self.items[key].version if key in self.items else None) != expected:
            raise Conflict(key, self.items.get(key))
        if len(key.encode()) + len(text.encode()) > MAX_ITEM_BYTES:
            raise CallFailed("The item is too large", "ValidationException")
        self.items[key] = Item(text, str(next(self._versions)))
        return self.items[key].version

    def load_many(self, keys):
        if any(len(key.encode()) > MAX_KEY_BYTES for key in keys):
            raise CallFailed("A key is too large", "ValidationException")
        return {key: self.items[key].text for key in keys if key in self.items}

    def save_many(self, texts, expires_at):
        if any(
            len(key.encode()) + len(text.encode()) > MAX_ITEM_BYTES for key, text in texts.items()
        ):
            raise CallFailed("An item is too large", "ValidationException")
        self.items.update({k: Item(text, str(next(self._versions))) for k, text in texts.items()})

    def scan(self, prefix, after="", page=50):
        keys = sorted(key for key in self.items if key.startswith(prefix))
        keys = [key for key in keys if key > prefix + after] if after else keys
        return ((key, self.items[key].text) for key in keys if key in self.items)

    def commit(self, guard, expected, writes):
        assert len(writes) <= MAX_WRITES
        version = self.swap(guard, writes[guard].text, expected)
        for key, write in writes.items():
            self.items.pop(key, None)
            self.items.update({key: Item(write.text, version)} if write else {})
        return version


@dataclass
class Request:
    distribution: str
    paths: list[str]
    at: float


class FakeCdn:
    def __init__(self, clock, ids=("E1",)):
        self._clock = clock
        self.configs = {id_: distribution_config() for id_ in ids}
        self.created, self._by_reference = [], {}
        self.refusal = lambda distribution_id, paths: None
        """Replace it with a function that returns an error code, to refuse a request."""

    def configuration(self, distribution_id):
        if distribution_id not in self.configs:
            raise CallFailed(f"There is no {distribution_id}", "NoSuchDistribution")
        return self.configs[distribution_id]

    def caches_by_query(self, cache_policy_id):
        return cache_policy_id == "with-queries"

    def invalidate(self, distribution_id, paths, reference):
        if code := self.refusal(distribution_id, paths):
            raise CallFailed(f"Refused with {code}", code)
        if any("~" in path or "'" in path or not path.startswith("/") for path in paths):
            raise CallFailed("A path is not valid", "InvalidArgument")
        number = self._by_reference.setdefault((distribution_id, reference), len(self.created))
        if number == len(self.created):
            self.created.append(Request(distribution_id, list(paths), self._clock.time()))
        elif self.created[number].paths != list(paths):
            raise CallFailed("The reference was used with other paths", "InvalidArgument")
        return f"I{number}"


class FakeBucket:
    def __init__(self, name=BUCKET):
        self.name, self.objects, self.listed, self.has_events = name, {}, [], True
        self.current_heads, self.heads_read = {}, 0

    def heads(self, keys, seconds):
        self.heads_read += len(keys)
        return {key: self.current_heads[key] for key in keys if key in self.current_heads}

    def put(self, key, text):
        self.objects[key] = text
        return f"s3://{self.name}/{key}"

    def put_many(self, texts):
        self.objects.update(texts)

    def put_bytes(self, key, content):
        self.objects[key] = content

    def get(self, key):
        return self.objects.get(key)

    def get_bytes(self, key):
        return found.encode() if isinstance(found := self.objects.get(key), str) else found

    def delete_many(self, keys):
        for key in keys:
            self.objects.pop(key, None)

    def pages(self, prefix):
        self.listed.append(prefix)
        keys = sorted(key for key in self.objects if key.startswith(prefix))
        return iter([keys[start : start + 1000] for start in range(0, len(keys), 1000)])

    def sends_to_eventbridge(self):
        return self.has_events


class FakeTopic:
    def __init__(self):
        self.published = []

    def publish(self, subject, text, labels):
        self.published.append((subject, text, dict(labels)))
        return str(len(self.published))


class FakeParameters:
    prefix = "/sluice/test/invalidator"

    def __init__(self, **texts):
        self.texts = texts

    def names(self):
        return list(self.texts)

    def read(self, names):
        return {name: self.texts[name] for name in names if name in self.texts}


class FakeClaims:
    def __init__(self, clock):
        self._clock, self._held_until, self.done = clock, {}, set()
        self._forgotten_at, self._owners = {}, {}

    def claim(self, key, seconds, owner=None):
        if self._forgotten_at.get(key, math.inf) < self._clock.time():
            self.done.discard(key)
        if key in self.done:
            return "done"
        is_own = owner and self._owners.get(key) == owner
        if self._held_until.get(key, 0) > self._clock.time() and not is_own:
            return "taken"
        self._held_until[key], self._owners[key] = self._clock.time() + seconds, owner
        return "yours"

    def extend(self, key, seconds):
        self._held_until[key] = self._clock.time() + seconds

    def finish(self, key):
        self.done.add(key)
        self._forgotten_at[key] = self._clock.time() + REMEMBER_FOR

    def abandon(self, key):
        self._held_until.pop(key, None)

    def claim_many(self, keys, seconds, owner):
        return [self.claim(key, seconds, owner) for key in keys]

    def finish_many(self, keys):
        for key in keys:
            self.finish(key)

    def abandon_many(self, keys, owner):
        for key in keys:
            if self._owners.get(key) == owner:
                self.abandon(key)


class FakeObjects:
    def __init__(self):
        self.stored = {}

    def put(self, bucket, key, version, content, content_type):
        facts = ObjectFacts(hashlib.md5(content).hexdigest(), len(content), content_type)
        for name in {version, None}:
            self.stored[Upload(bucket, key, name)] = facts, content

    def describe(self, upload):
        if upload not in self.stored:
            raise CallFailed(f"There is no {upload}", "404")
        return self.stored[upload][0]

    def chunks(self, upload, etag):
        if self.describe(upload).etag != etag:
            raise CallFailed("It has another ETag", "PreconditionFailed")
        content = self.stored[upload][1]
        yield from (content[start : start + 1000] for start in range(0, len(content), 1000))
