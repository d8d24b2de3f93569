import json

from attrs import evolve

from sluice import records
from sluice.processor.limits.turns import Limits
from sluice.processor.state import LIMITS_KEY, SharedLimits, StoredLimits, read_limits
from tests.release.pins import released
from tests.support.fakes import FakeStore
from tests.support.processor_rig import ProcessorRig
from tests.support.timeline import START, Timeline

RELEASED = released("records")["limiter"]


def test_the_released_item_keeps_its_rate_pause_slots_and_outage():
    limits = records.loads(json.dumps(RELEASED), StoredLimits).unpack()
    assert limits.rate.drained_at == 3.5
    assert limits.pause.until == 4.5
    assert limits.slots.leases == {"key": 7.5}
    assert limits.breaker.is_open
    assert limits.breaker.open_until == 12.5
    assert limits.may_have_incident
    written = json.loads(records.dumps(StoredLimits.pack(limits)))
    assert written["pace"].items() >= RELEASED["pace"].items()
    assert StoredLimits.pack(limits).unpack() == limits


def test_a_url_that_worked_before_the_upgrade_counts_as_having_worked():
    rig = ProcessorRig()
    rig.store.swap(LIMITS_KEY, json.dumps({"format": 1, "health": {"worked_at": START - 1}}), None)
    rig.api.answer = lambda call: 404
    rig.send(*range(10))
    rig.play(60)
    assert len(rig.letters) == 10


def test_instances_with_old_versions_lose_none_of_each_others_changes():
    def append(letter):
        return lambda limits: evolve(limits, job_to_skip=limits.job_to_skip + letter)

    store, clock = FakeStore(), Timeline()
    first, second = (SharedLimits(store, clock, lambda: 0) for _ in range(2))
    assert first.get() == second.get() == Limits()
    first.update_later(append("a"))
    second.update(lambda limits: (append("b")(limits), None))
    first.update(lambda limits: (append("c")(limits), None))
    assert read_limits(store).job_to_skip == "bac"
