"""A small version of `bench/uploads.py`."""

import math
from random import Random

import pytest

from bench import uploads
from bench.uploads import IN_BATCHES, at_size, with_faults
from tests.support.processor_rig import undisturbed
from tests.support.rig import killing_at
from tests.support.upload_rig import BATCHES, UploadRig, items_in


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fifo", [False, True])
@pytest.mark.parametrize("settings", [{}, IN_BATCHES | {"batch_size": "5"}])
def test_a_report_matches_the_log_of_the_api(settings, fifo, seed, monkeypatch):
    monkeypatch.setattr(uploads, "FAULT_CHANCE", 0.01)
    account = with_faults(400, settings | {"fifo": fifo}, seed)
    assert account.is_exact
    assert account.kills


def test_a_report_takes_fewer_writes_than_calls_and_show_reads_no_row():
    account, _, _, reads = at_size(30_000)
    assert account.is_exact
    assert account.writes <= account.calls
    assert reads < 10


def operated(seed):
    """Three files and some jobs, with kills, throttles, outages, pauses and perhaps a cancel."""
    random = Random(seed)
    settings = {
        "fifo": random.random() < 0.5,
        "concurrency": random.choice([1, 4]),
        "rate": random.choice(["20/s", "1/s", "10/min"]),
        "max_attempts": "30",
    } | random.choice([{}, BATCHES | {"batch_size": "4"}])
    rig, stopped = UploadRig(seed=seed, bad=[5, 6], **settings), []

    def respond(call):
        return random.choice([429, 503]) if random.random() < 0.05 else rig.respond(call)

    def around():
        if random.random() < 0.85:
            return undisturbed
        return killing_at(random.randint(1, 60), after=random.random() < 0.5)

    rig.api.answer, rig.around = respond, around
    for name in "abc":
        rig.give(name, 25)
        rig.send({"name": f"after-{name}", "n": 0}, group=rig.group)
    for _ in range(4):
        rig.play(random.choice([0.5, 5, 60, 2000]))
        if rig.reports.of_key(name := random.choice("abc")):
            start, is_final = rig.clock.now, random.random() < 0.15
            rig.cancel(name) if is_final else rig.pause(name)
            rig.play(random.choice([1, 60, 2000]))
            stopped.append((name, start, math.inf if is_final else rig.clock.now))
            rig.resume(name)
    rig.play()
    return rig, stopped


@pytest.mark.parametrize("seed", range(25))
def test_uploads_end_exactly_whatever_the_operator_does(seed):
    rig, stopped = operated(seed)
    accepted = [
        (name, int(n))
        for call in rig.api.accepted()
        for name, n in items_in(call)
        if int(n) not in rig.bad
    ]
    for name in "abc":
        state, delivered, failed, _, waiting = rig.counts(name)
        taken = len({n for each, n in accepted if each == name})
        if state == "cancelled":  # A call may have been killed before its answer was recorded.
            assert taken - 4 * rig.kills <= delivered <= taken
        else:
            assert (state, delivered, taken, failed, waiting) == ("finished", 23, 23, 2, 0)
        assert (f"after-{name}", 0) in accepted
    for name, start, stop in stopped:
        assert not [call for call in rig.calls_for(name) if start + 10 < call.at < stop]
    if rig.group:
        firsts = list(dict.fromkeys(accepted))
        assert firsts == sorted(firsts, key=lambda each: (each[0][-1], len(each[0]), each[1]))
    assert not rig.queue.messages
    assert list(rig.reports.open()) == []
    assert {each["code"] for each in rig.causes} <= {"http-422", "refused"}
