"""Each limit on memory, made small, and messages that must not hold the others up.

bench/invalidator_memory.py measures the peak with the real limits.
"""

import json

import pytest

from sluice.invalidator import backlog, intake, listing, plan, send
from sluice.invalidator.changes import Changes
from sluice.invalidator.urls import Site, targets_of
from sluice.ports import CallFailed, Depth
from tests.support.oracle import Coverage
from tests.support.rig import Rig
from tests.support.samples import distribution_config, eventbridge_event, origin, s3_event

EMOJI = "\N{GRINNING FACE}"


def long_keys(count, last, folder="docs"):
    """About 1 KB of memory each, or 4 KB if the last character is an emoji."""
    return [f"{folder}/{number:04}{'x' * 1000}{last}" for number in range(count)]


def serve(rig, *paths):
    others = (origin(path=path, id_=path) for path in paths[1:])
    rig.cdn.configs["E1"] = distribution_config(origin(path=paths[0]), *others)


def one_message(keys):
    return json.dumps({"Records": [json.loads(s3_event(key))["Records"][0] for key in keys]})


def count_pages(rig, keys):
    taken = []

    def pages(prefix):
        for key in keys:
            if key.startswith(prefix):
                taken.append(key)
                yield [key]

    rig.bucket.pages = pages
    return taken


@pytest.mark.parametrize(("last", "most"), [("x", 100), (EMOJI, 25)])
def test_a_listing_stops_at_its_bytes_in_memory(last, most, monkeypatch):
    monkeypatch.setattr(listing, "MAX_BYTES", 100_000)
    rig = Rig()
    taken = count_pages(rig, long_keys(500, last))
    rig.upload(*(f"docs/{number}.html" for number in range(40)))
    rig.wake()
    assert most * 0.8 < len(taken) <= most
    assert rig.stale_urls() == []


def test_the_listings_of_several_origins_share_the_bytes(monkeypatch):
    monkeypatch.setattr(listing, "MAX_BYTES", 100_000)
    rig = Rig()
    serve(rig, "/a", "/b", "/c")
    taken = count_pages(rig, [key for folder in "abc" for key in long_keys(60, "x", folder)])
    rig.upload(*(f"a/{number}.html" for number in range(40)))
    rig.wake()
    assert 60 < len(taken) <= 100


def test_distributions_with_the_same_origin_paths_share_a_listing():
    rig = Rig(["E1", "E2"])
    rig.upload(*(f"docs/{number}.html" for number in range(40)))
    rig.wake()
    assert (rig.bucket.listed, len(rig.sent)) == (["docs"], 2)


@pytest.mark.parametrize(("last", "is_stored"), [("x", False), (EMOJI, True)])
def test_held_changes_are_stored_at_their_bytes_in_memory(last, is_stored, monkeypatch):
    monkeypatch.setattr(intake, "MAX_HELD_BYTES", 100_000)
    rig = Rig()
    rig.cdn.refusal = lambda *_: "AccessDenied"
    rig.upload(*long_keys(40, last))
    rig.wake()
    assert (rig.queue.messages == {}) == is_stored
    rig.cdn.refusal = lambda *_: None
    rig.wake()
    assert rig.stale_urls() == []


def test_one_receive_of_large_messages_is_stored_step_by_step(monkeypatch):
    def around(name, call):
        result = call()
        if name == "delete":
            left.add(len(rig.queue.messages))
        return result

    monkeypatch.setattr(intake, "MAX_HELD", 50)
    monkeypatch.setattr(intake, "STEP_CHARACTERS", 1000)
    rig, left = Rig(), set()
    rig.bucket.objects["kept.html"] = "old"
    for folder in "abc":
        rig.queue.send(one_message(f"{folder}/{number}" for number in range(50)), {})
    rig.wake(around)
    assert ({2, 1, 0} <= left, rig.sent) == (True, [["/a/*", "/b/*", "/c/*"]])


def test_a_failure_between_two_steps_puts_the_unread_messages_back(monkeypatch):
    def around(name, call):
        if name == "save_many":
            raise CallFailed("no")
        return call()

    monkeypatch.setattr(intake, "MAX_HELD", 1)
    monkeypatch.setattr(intake, "STEP_CHARACTERS", 1)
    rig = Rig(skip_identical="true")
    rig.upload("a", "b", "c")
    with pytest.raises(CallFailed):
        rig.wake(around)
    assert rig.queue.depth() == Depth(3, 0)


@pytest.mark.parametrize(("last", "is_exact"), [("x", True), (EMOJI, False)])
def test_the_backlog_remembers_exact_keys_up_to_its_bytes_in_memory(last, is_exact, monkeypatch):
    monkeypatch.setattr(backlog, "REMEMBERED_BYTES", 100_000)
    pending = backlog.Backlog(Rig().ports())
    pending.add(Changes(frozenset(long_keys(40, last)), frozenset(), "i", 0, 40))
    assert pending.owed["E1"].folders == (set() if is_exact else {"docs/"})


def test_keys_that_several_origins_serve_are_widened_sooner(monkeypatch):
    monkeypatch.setattr(send, "PLANNED_BYTES", 3000)
    sent = []
    for paths in (["/a"], ["", "/a"]):
        rig = Rig()
        serve(rig, *paths)
        rig.upload(*long_keys(2, "x", "a/b"))
        rig.wake()
        sent += rig.sent
    assert sent == [[f"/{key}" for key in long_keys(2, "x", "b")], ["/a/b*", "/b*"]]


def test_a_search_of_too_many_nodes_is_narrowed_and_still_covers(monkeypatch):
    monkeypatch.setattr(plan, "MAX_NODES", 50)
    keys = [f"{number:08b}" for number in range(0, 256, 4)]
    chosen = plan.best_plan(targets_of(Site(), keys), plan.Budget(100, 5), lambda prefix: 1)
    assert (len(chosen.paths) <= 25, Coverage(chosen.paths).missed(keys)) == (True, [])


def in_bucket(name):
    return s3_event("b").replace('"site-bucket"', json.dumps(name))


BAD_BODIES = {
    "a bucket name too long for the table": in_bucket("b" * 3000),
    "half a surrogate pair in the bucket's name": in_bucket("\ud800"),
    "half a surrogate pair in the key": eventbridge_event("\ud800"),
    "a key that is too long": s3_event("k" * 1025),
    "deep nesting": '{"Records":' + "[" * 100_000 + "]" * 100_000 + "}",
    "nesting near the parser's limit": '{"Records":' + "[" * 940 + "]" * 940 + "}",
    "a huge number": '{"Records":' + "9" * 10_000 + "}",
}


@pytest.mark.parametrize("body", BAD_BODIES.values(), ids=BAD_BODIES)
def test_a_bad_message_becomes_a_letter_and_the_others_are_sent(body):
    rig = Rig(skip_identical="true")
    rig.queue.send(body, {})
    rig.upload("a")
    rig.wake()
    [letter] = rig.dead_letters.history
    assert (rig.sent, rig.queue.messages, letter.body) == ([["/a"]], {}, body)


def test_an_unforeseen_error_over_one_message_blocks_nothing(monkeypatch):
    def read_events(body, read=intake.read_events):
        return read(body) if body != "odd" else 1 / 0

    rig = Rig()
    monkeypatch.setattr(intake, "read_events", read_events)
    rig.dead_letters.send = lambda *_: 1 / 0
    rig.queue.send("odd", {})
    rig.upload("a")
    rig.wake()
    assert (rig.sent, rig.queue.depth()) == ([["/a"]], Depth(1, 0))


def test_bad_messages_that_are_slow_to_set_aside_do_not_use_up_the_run():
    def around(name, call):
        if name == "send":
            rig.clock.sleep(10)
        return call()

    rig = Rig()
    began = rig.clock.now
    for _ in range(200):
        rig.queue.send("garbled", {})
    rig.upload("a")
    rig.wake(around)
    assert (rig.sent, rig.cdn.created[0].at - began < 60) == ([["/a"]], True)
    rig.wake()
    assert (len(rig.dead_letters.history), rig.queue.messages) == (200, {})
