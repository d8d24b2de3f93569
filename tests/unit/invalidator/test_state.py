from sluice.invalidator import state
from tests.support.fakes import FakeStore


def test_the_keys_are_those_that_deployed_stacks_hold():
    store = FakeStore()
    assert state.pending_changes(store).key == "backlog"
    assert state.latest_invalidation(store, "E1").key == "latest#E1"
    assert state.flush_request(store).key == "hurry"
    assert state.health(store).key == "watch"
    assert state.attachment(store).key == "attachment"
    assert state.event_gap(store).key == "blind"
    assert state.last_seen_key("site", "a/b.html") == "seen#site/a/b.html"
