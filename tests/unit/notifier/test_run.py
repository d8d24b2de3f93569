from sluice.notifier.events import SnsMessage
from sluice.notifier.run import run
from tests.support.notifier_rig import NotifierRig, labels


def test_pagers_get_only_what_is_critical_and_its_resolution():
    rig = NotifierRig(urls="chat://a", page_urls="page://b, chat://a")
    for subject, each in [
        ("w", labels("warning")),
        ("c", labels()),
        ("r", labels(state="resolved")),
        ("other", {}),
    ]:
        rig.topic.publish(subject, "", each)
    rig.play()
    assert [title for url, title in rig.posts if url == "page://b"] == ["c", "r"]
    assert [title for url, title in rig.posts if url == "chat://a"] == ["w", "c", "r", "other"]


def test_a_failing_channel_is_retried_and_reported_once_and_repeats_nothing_elsewhere():
    rig = NotifierRig(urls="bad://hunter2\ngood://b")
    rig.broken.add("bad://hunter2")
    rig.topic.publish("one", "", labels())
    assert rig.play() == 1
    assert [title for _, title in rig.posts] == ["one", "[test] Channel 1 of urls (bad) fails"]
    rig.broken.clear()
    run(rig.ports, SnsMessage("0", 0, *rig.topic.published[0]))
    assert rig.posts[2:] == [("bad://hunter2", "one")]
    assert rig.play() == 0
    assert rig.posts[-1][1].startswith("[test] Resolved")
    assert "hunter2" not in str([rig.topic.published, rig.ports.store.items])


def test_a_bad_setting_of_its_own_makes_no_loop():
    rig = NotifierRig(urls="hunter2")
    rig.topic.publish("one", "", labels())
    assert rig.play() == 1
    assert len(rig.topic.published) == 2
    assert "hunter2" not in str(rig.topic.published)


def test_a_late_retry_does_not_reopen_a_resolved_incident():
    rig = NotifierRig(page_urls="page://b")
    run(rig.ports, SnsMessage("2", 20, "end", "", labels(state="resolved")))
    run(rig.ports, SnsMessage("1", 10, "late", "", labels()))
    run(rig.ports, SnsMessage("3", 30, "again", "", labels()))
    assert [title for _, title in rig.posts] == ["end", "again"]


def test_a_routed_notice_reaches_only_its_channel_and_an_unknown_name_loses_nothing():
    rig = NotifierRig(urls="chat://all", channels="shop=chat://a, chat://b\nsearch=chat://c")
    for name in ("shop", "typo", "*"):
        rig.topic.publish(name, "", labels("warning") | {"channel": name})
    rig.play()
    reached = {name: {url for url, title in rig.posts if title == name} for _, name in rig.posts}
    assert reached == {
        "shop": {"chat://a", "chat://b"},
        "typo": {"chat://all"},
        "*": {"chat://all", "chat://a", "chat://b", "chat://c"},
    }
