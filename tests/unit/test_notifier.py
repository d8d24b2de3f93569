import json
from contextlib import suppress

import pytest
from apprise.plugins import pagerduty

from sluice.incidents import Incidents
from sluice.notices import Admins
from sluice.notifier import channels
from sluice.notifier.events import SnsMessage
from sluice.notifier.ports import Ports
from sluice.notifier.posts import from_message
from sluice.notifier.run import run
from sluice.notifier.settings import URLS
from sluice.ports import SluiceError
from sluice_cli.local.api import Answer, serving
from tests.support import fakes
from tests.support.timeline import Timeline


class NotifierRig:
    def __init__(self, **settings):
        self.topic, self.broken, self.posts, self._read = fakes.FakeTopic(), set(), [], 0
        clock, store, parameters = Timeline(), fakes.FakeStore(), fakes.FakeParameters(**settings)
        parameters.prefix = "/sluice/test/notifier"
        incidents = Incidents(store, Admins(self.topic, "test"), clock)
        self.ports = Ports(clock, parameters, store, incidents, self._send)

    def play(self):
        """Each notice on the topic, with Lambda's two retries. Returns how many failed for good."""
        failures = 0
        while self._read < len(self.topic.published):
            number = self._read
            assert number < 10, "The notices loop"
            self._read, failures = number + 1, failures + 1
            for _ in range(3):
                with suppress(SluiceError):
                    run(self.ports, SnsMessage(str(number), number, *self.topic.published[number]))
                    failures -= 1
                    break
        return failures

    def _send(self, url, post):
        if url in self.broken:
            return "it answered 400"
        self.posts.append((url, post.title))
        return None


def labels(severity="critical", state="open"):
    return {"severity": severity, "incident": "test/api", "state": state}


def alarm(new, old, name="test-dead-letters"):
    fields = {"AlarmName": name, "NewStateValue": new, "OldStateValue": old}
    text = json.dumps(fields | {"AlarmDescription": "Do this.", "NewStateReason": "Too many."})
    return SnsMessage("id", 0, "ALARM", text, {})


def test_pagers_get_only_what_is_critical_and_its_end():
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


def test_a_failing_channel_is_retried_and_told_of_once_and_repeats_nothing_elsewhere():
    rig = NotifierRig(urls="bad://hunter2\ngood://b")
    rig.broken.add("bad://hunter2")
    rig.topic.publish("one", "", labels())
    assert rig.play() == 1
    assert [title for _, title in rig.posts] == ["one", "[test] Channel 1 of urls (bad) fails"]
    rig.broken.clear()
    run(rig.ports, SnsMessage("0", 0, *rig.topic.published[0]))
    assert (rig.posts[2:], rig.play()) == ([("bad://hunter2", "one")], 0)
    assert rig.posts[-1][1].startswith("[test] Resolved")
    assert "hunter2" not in str([rig.topic.published, rig.ports.store.items])


def test_a_bad_setting_of_its_own_makes_no_loop():
    rig = NotifierRig(urls="hunter2")
    rig.topic.publish("one", "", labels())
    assert (rig.play(), len(rig.topic.published)) == (1, 2)
    assert "hunter2" not in str(rig.topic.published)


def test_a_late_retry_does_not_open_again_what_has_ended():
    rig = NotifierRig(page_urls="page://b")
    run(rig.ports, SnsMessage("2", 20, "end", "", labels(state="resolved")))
    run(rig.ports, SnsMessage("1", 10, "late", "", labels()))
    run(rig.ports, SnsMessage("3", 30, "again", "", labels()))
    assert [title for _, title in rig.posts] == ["end", "again"]


def test_an_alarm_and_its_end_are_one_readable_incident():
    raised, ended = (
        from_message(alarm("ALARM", "OK"), "test"),
        from_message(alarm("OK", "ALARM"), "test"),
    )
    assert (raised.title, raised.severity) == ("[test] Alarm: test-dead-letters", "critical")
    assert "Do this.\n\nToo many." in raised.text
    assert (ended.incident, ended.severity, ended.is_resolved) == (
        raised.incident,
        "critical",
        True,
    )
    assert from_message(alarm("OK", "INSUFFICIENT_DATA"), "test") is None
    assert from_message(alarm("ALARM", "OK", "test-notifier-failing"), "test").is_about_notifier
    assert not raised.is_about_notifier


def test_text_stays_text():
    live = "<!channel> <@U1> @everyone <https://a.example|b> [c](https://d.example) www.e.example"
    post = from_message(SnsMessage("id", 0, live, live, {}), "test")
    for markup in ("<", ">", "@", "://", "](", "www."):
        assert markup not in post.title + post.text


def test_urls_keep_their_own_commas():
    text = 'mailto://u:p@example.com?to=a@example.com,b@example.com,\r\n "slack://a/b/c" json://h,'
    assert URLS.read(text) == (
        "mailto://u:p@example.com?to=a@example.com,b@example.com",
        "slack://a/b/c",
        "json://h",
    )


@pytest.mark.parametrize(("status", "problem"), [(200, False), (400, True)])
def test_apprise_reaches_a_channel_and_logs_nothing_of_its_url(status, problem, caplog):
    post = from_message(alarm("ALARM", "OK"), "test")
    with serving(lambda _: Answer(status)) as chat:
        assert bool(channels.send(chat.url.replace("http", "json") + "/hunter2", post)) == problem
    assert json.loads(chat.calls[0].body)["message"] == post.text
    assert "does not understand" in channels.send("nonsense://hunter2", post)
    assert "hunter2" not in caplog.text


def test_pagerduty_opens_and_resolves_one_incident(monkeypatch):
    with serving(lambda _: Answer(202)) as pager:
        regions = dict.fromkeys(pagerduty.PAGERDUTY_API_LOOKUP, pager.url)
        monkeypatch.setattr(pagerduty, "PAGERDUTY_API_LOOKUP", regions)
        for states in (("ALARM", "OK"), ("OK", "ALARM")):
            assert (
                channels.send("pagerduty://routing@key", from_message(alarm(*states), "test"))
                is None
            )
    events = [json.loads(call.body) for call in pager.calls]
    assert [(each["event_action"], each["dedup_key"]) for each in events] == [
        ("trigger", "test/alarm/dead-letters"),
        ("resolve", "test/alarm/dead-letters"),
    ]
