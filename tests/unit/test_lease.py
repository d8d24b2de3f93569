import pytest

from sluice.lease import TERM, Lease
from sluice.ports import CallFailed, Conflict
from tests.support.fakes import FakeStore
from tests.support.rig import Intercepted
from tests.support.timeline import Timeline


def test_a_lease_that_is_kept_excludes_others_until_it_is_released():
    store, clock = FakeStore(), Timeline()
    with Lease.take(store, "job", clock) as lease:
        for _ in range(10):
            clock.sleep(TERM / 2)
            lease.renew()
            assert Lease.take(store, "job", clock) is None
    assert not Lease.take(store, "job", clock).was_abandoned


def test_a_holder_that_stalled_learns_that_it_was_replaced():
    store, clock = FakeStore(), Timeline()
    stalled = Lease.take(store, "job", clock)
    clock.sleep(TERM)
    assert Lease.take(store, "job", clock).was_abandoned
    with pytest.raises(Conflict):
        stalled.renew()


def test_of_two_that_both_see_it_free_only_one_gets_it():
    store, clock, rivals = FakeStore(), Timeline(), []

    def overtaken(name, call):
        if name == "swap":
            rivals.append(Lease.take(store, "job", clock))
        return call()

    assert Lease.take(Intercepted(store, overtaken), "job", clock) is None
    assert rivals[0]


@pytest.mark.parametrize("first", [KeyboardInterrupt, SystemExit, ValueError])
@pytest.mark.parametrize("second", [CallFailed("no"), Conflict("no"), OSError("no")])
def test_a_release_that_fails_does_not_hide_an_earlier_exception(first, second, caplog):
    with pytest.raises(first), lease_whose_release_raises(second):
        raise first
    assert "Could not release the lease" in caplog.text


def test_a_release_that_fails_by_itself_is_raised():
    with pytest.raises(CallFailed), lease_whose_release_raises(CallFailed("no")):
        pass


def lease_whose_release_raises(error):
    def around(name, call):
        if store.items:
            raise error
        return call()

    store = FakeStore()
    return Lease.take(Intercepted(store, around), "job", Timeline())
