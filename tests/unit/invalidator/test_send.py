import pytest

from sluice.invalidator import send
from sluice.ports import CallFailed
from tests.support.rig import Rig, long_keys
from tests.support.samples import distribution_config, origin


def test_the_same_keys_twice_are_two_invalidations():
    rig = Rig()
    for _ in range(2):
        rig.upload("a")
        rig.wake()
    assert rig.sent == [["/a"], ["/a"]]


def test_a_request_whose_reply_was_lost_is_not_paid_for_twice():
    def lose_reply(name, call):
        result = call()
        if name == "invalidate":
            raise CallFailed("timed out")
        return result

    rig = Rig()
    rig.upload("a")
    assert rig.wake(lose_reply).errors
    rig.wake()
    assert rig.sent == [["/a"]]
    assert rig.queue.messages == {}


@pytest.mark.parametrize(
    "code",
    [
        "InvalidArgument",
        "BatchTooLarge",
        "TooManyInvalidationsInProgress",
        "Throttling",
        "ThrottlingException",
        "RequestLimitExceeded",
        "TooManyRequestsException",
        "429",
    ],
)
@pytest.mark.parametrize("keys", [["docs/é~1", "docs/ü~2"], ["docs/a", "docs/b"]])
def test_a_refused_plan_falls_back_to_one_wildcard(code, keys):
    rig = Rig()
    rig.upload(*keys)
    rig.cdn.refusal = lambda _, paths: len(paths) > 1 and code
    assert not rig.wake().errors
    assert rig.sent == [["/docs*"]]


@pytest.mark.parametrize("code", ["AccessDenied", "ServiceUnavailable", "ReadTimeoutError"])
def test_a_failure_that_fewer_paths_would_not_cure_evicts_nothing_more(code):
    rig = Rig()
    rig.upload("a", "b")
    rig.cdn.refusal = lambda _, paths: len(paths) > 1 and code
    assert list(rig.wake().errors) == ["E1"]
    assert rig.sent == []


def test_a_change_outside_the_origin_path_sends_nothing():
    rig = Rig()
    rig.cdn.configs["E1"] = distribution_config(origin(path="/web"))
    rig.upload("logs/1")
    rig.wake()
    assert rig.sent == []
    assert rig.queue.messages == {}


def test_keys_that_several_origins_serve_are_widened_sooner(monkeypatch):
    monkeypatch.setattr(send, "MAX_KEY_MEMORY", 3000)
    sent = []
    for paths in (["/a"], ["", "/a"]):
        rig = Rig()
        rig.serve(*paths)
        rig.upload(*long_keys(2, "x", "a/b"))
        rig.wake()
        sent += rig.sent
    assert sent == [[f"/{key}" for key in long_keys(2, "x", "b")], ["/a/b*", "/b*"]]


def test_a_throttled_table_is_not_taken_for_a_refusal_by_cloudfront():
    def around(name, call):
        if name == "swap" and len(rig.sent) == 1 and not throttled:
            throttled.append(name)
            raise CallFailed("The table is busy", "ThrottlingException")
        return call()

    rig, throttled = Rig(), []
    rig.upload("a", "b")
    rig.wake(around)
    rig.wake()
    assert throttled
    assert rig.sent == [["/a", "/b"]]
    assert rig.queue.messages == {}
