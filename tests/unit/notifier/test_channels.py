"""Real Apprise, against models of the services that refuse what the real ones refuse."""

import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import requests
from apprise import URLBase
from apprise.plugins import pagerduty
from attrs import evolve

from sluice.notifier import channels
from sluice.notifier.events import SnsMessage
from sluice.notifier.posts import from_message
from sluice.notifier.run import run
from sluice.ports import SluiceError
from sluice_cli.local.api import Answer, serving
from tests.support.notifier_rig import NotifierRig, alarm, labels

DISCORD = f"discord://{'1' * 18}/{'t' * 64}"
SLACK = "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
TEAMS = "workflows://teams.example:443/workflow/signature"
SPLUNK = "splunk://route@key"
URLS = [
    DISCORD,
    f"{DISCORD}?ping=@everyone,@here",
    "pagerduty://routing@key",
    SLACK,
    f"{SLACK}?blocks=yes",
    TEAMS,
    f"{TEAMS}?overflow=truncate",
    "tgram://123456789:abcdefg_hijklmnop/100",
    "pover://user@token",
    "wecombot://key",
]
FILLERS = ["plain words ", "a_b*[c]&'\"", "ошибка ", "😀"]


def units(text):
    return len(text.encode("utf-16-le")) // 2


class Services:
    def __init__(self):
        self.texts, self.open_alerts, self.is_down = [], {}, False

    def answer(self, request):
        response = requests.Response()
        response.status_code, response._content = 200, b'{"ok": true, "requestId": "1"}'
        if "slack" in request.url:
            response._content = b"ok"
        if self.is_down or not self._takes(urlsplit(request.url), request):
            response.status_code = 400
        return response

    def _takes(self, url, request):
        if "pushover" in url.netloc:
            return self._show(parse_qs(request.body)["message"][0], 1024)
        sent = json.loads(request.body)
        match url.hostname:
            case "discord.com":
                return self._show(sent["content"], 2000, units)
            case "events.pagerduty.com":
                if sent["event_action"] == "resolve":
                    self.open_alerts.pop(sent["dedup_key"], None)
                    return True
                title = sent["payload"]["summary"].splitlines()[0]
                self.open_alerts.setdefault(sent["dedup_key"], {"message": title})
                if len(sent["dedup_key"]) > 255:
                    return False
                return self._show(sent["payload"]["summary"], 1024)
            case "hooks.slack.com":
                [card] = sent["attachments"]
                text = card["blocks"][1]["text"]["text"] if "blocks" in card else card["text"]
                return self._show(text, 3000)
            case "teams.example":
                text = sent["attachments"][0]["content"]["body"][-1]["text"]
                return self._show(text, 28_000, lambda _: len(request.body))
            case "api.telegram.org":
                return self._show(sent["text"], 4096, units)
            case "qyapi.weixin.qq.com":
                return self._show(sent["text"]["content"], 2048, lambda text: len(text.encode()))
            case "alert.victorops.com":
                if sent["message_type"] == "RECOVERY":
                    self.open_alerts.pop(sent["entity_id"], None)
                else:
                    alert = {"message": sent["entity_display_name"]}
                    self.open_alerts.setdefault(sent["entity_id"], alert)
                return self._show(sent["state_message"], 400)
        return request.headers["Authorization"] == "GenieKey key" and self._alert(url, sent)

    def _alert(self, url, sent):
        """Opsgenie and Jira. An open alert swallows any other with its alias."""
        if url.path.endswith("/v2/alerts"):
            self.open_alerts.setdefault((url.hostname, sent.get("alias", object())), sent)
            return len(sent.get("alias", "")) <= 512 and len(sent["description"]) <= 15_000
        closing = re.search(r"/v2/alerts/([^/]+)/close$", url.path)
        if closing and url.query == "identifierType=alias":
            self.open_alerts.pop((url.hostname, unquote(closing[1])), None)
        return bool(closing)

    def _show(self, text, most, size_of=len):
        self.texts.append(text)
        return size_of(text) <= most

    @property
    def open_titles(self):
        return [each["message"] for each in self.open_alerts.values()]


@pytest.fixture
def services(monkeypatch):
    services = Services()
    monkeypatch.setattr(requests.Session, "send", lambda _, sent, **__: services.answer(sent))
    monkeypatch.setattr(URLBase, "throttle", lambda *_, **__: None)
    return services


def notice(title, text="", incident="api", state="open"):
    labels = {"severity": "critical", "incident": f"test/{incident}", "state": state}
    return from_message(
        SnsMessage("id", 0, title, f"{title}\nStack: test\n\n{text}", labels), "test"
    )


def digest(groups, filler="plain words ", unlisted=0):
    words = (filler * 240)[:240]
    sections = [
        f"7 letters (group {number})\n  Cause:  {words}\n  Sample: {words}\n  Next:   do{number}"
        for number in range(groups)
    ]
    sections += [f"`sluice dlq list` shows these and {unlisted:,} more"] * bool(unlisted)
    return notice("[test] Dead letters", "\n\n".join(sections), "dead-letters")


@pytest.mark.parametrize("filler", FILLERS)
@pytest.mark.parametrize("url", URLS)
def test_a_long_digest_is_taken_and_counts_what_it_leaves_out(services, url, filler):
    assert channels.send(url, digest(60, filler, unlisted=1200)) is None
    [text] = services.texts
    more = re.search(r"and ([\d,]+) more(@everyone|@here|\W)*$", text)[1]
    shown = len(re.findall(r"group.{1,6}\d", text))
    assert shown >= 1
    assert shown + int(more.replace(",", "")) == 1260


@pytest.mark.parametrize(("url", "whole"), [(DISCORD, 3), ("pagerduty://r@k", 1), (SLACK, 4)])
def test_sections_are_kept_whole_and_as_many_as_fit(services, url, whole):
    assert channels.send(url, digest(4)) is None
    [text] = services.texts
    assert text.count("(group") == text.count("Next:") == whole
    assert text.endswith(f"and {4 - whole} more" if whole < 4 else "do3")


@pytest.mark.parametrize("options", ["", "?overflow=truncate", "?overflow=split"])
def test_teams_gets_ten_groups_with_each_line_apart(services, options):
    assert channels.send(TEAMS + options, digest(10)) is None
    [text] = services.texts
    assert text.endswith("do9")
    assert not re.search(r"[^\n]\n[^\n]", text)


def test_a_url_that_asks_for_several_messages_gets_them(services):
    assert channels.send(f"{DISCORD}?overflow=split", digest(4)) is None
    assert len(services.texts) == 2
    assert services.texts[-1].endswith("do3")


@pytest.mark.parametrize("url", [*URLS, SPLUNK, "opsgenie://key"])
def test_one_unbroken_line_is_cut(services, url):
    assert channels.send(url, notice("t" * 200, "x" * 60_000)) is None
    assert all("x" * 10 in text for text in services.texts if url != SPLUNK)


PAGERS = [
    "pagerduty://r@k",
    SPLUNK,
    f"{SPLUNK}/mine?action=critical",
    "opsgenie://key",
    "opsgenie://key?region=eu&alias=my/alias",
    "jira://key",
]


@pytest.mark.parametrize("url", PAGERS)
def test_a_resolution_closes_its_own_alert_alone(services, url):
    for title, incident in [("API down", "api"), ("Stuck", "queue/1/orders.health")]:
        assert channels.send(url, notice(title, incident=incident)) is None
    assert services.open_titles == ["API down", "Stuck"]
    assert channels.send(url, notice("Resolved: API down", state="resolved")) is None
    assert services.open_titles == ["Stuck"]


@pytest.mark.parametrize("url", PAGERS)
def test_a_refused_resolution_is_a_failure(services, url):
    services.is_down = True
    assert "refused" in channels.send(url, notice("Resolved: API down", state="resolved"))


@pytest.mark.parametrize("url", PAGERS)
def test_an_open_digest_does_not_swallow_the_next(services, url):
    for groups in (1, 2):
        assert channels.send(url, digest(groups)) is None
    assert len(services.open_alerts) == 2


def notifier_with(**settings):
    ports = evolve(NotifierRig(**settings).ports, send=channels.send)
    return lambda at, title, *rest: run(ports, SnsMessage(str(at), at, title, "", labels(*rest)))


@pytest.mark.parametrize("url", PAGERS)
def test_each_change_of_an_incident_alerts_and_its_resolution_leaves_nothing_open(services, url):
    publish, names = notifier_with(urls=url), set()
    changes = [("Slow", "warning"), ("Down", "critical"), ("Slow", "warning"), ("Slow", "critical")]
    for at, (title, severity) in enumerate(changes):
        for reminder in (0, 0.5):
            publish(at + reminder, title, severity)
            names |= services.open_alerts.keys()
            assert services.open_titles == [title]
            assert len(names) == at + 1
    publish(9, "Resolved: Slow", "critical", "resolved")
    assert services.open_titles == []


def test_a_page_is_closed_when_its_incident_ends_as_a_warning(services):
    publish = notifier_with(page_urls="pagerduty://r@k")
    publish(1, "Down")
    publish(2, "Slow", "warning")
    assert list(services.open_alerts) == ["test/api"]
    publish(3, "Resolved: Slow", "warning", "resolved")
    assert services.open_titles == []


def test_a_resolution_closes_an_alert_that_could_not_be_replaced(services, monkeypatch):
    publish = notifier_with(page_urls="opsgenie://key")
    publish(1, "Growing")
    publish(2, "Stuck")
    with monkeypatch.context() as patch:
        patch.setattr(channels.paging, "close_alert", lambda *_: False)
        with pytest.raises(SluiceError):
            publish(3, "Dead")
    assert services.open_titles == ["Stuck", "Dead"]
    publish(4, "Resolved: Dead", "critical", "resolved")
    assert services.open_titles == []


@pytest.mark.parametrize("state", ["open", "resolved"])
def test_a_late_notice_leaves_a_newer_alert_open(services, state):
    publish = notifier_with(urls="opsgenie://key")
    publish(2, "Down")
    publish(1, "Slow", "warning", state)
    assert services.open_titles == ["Down"]


def test_equal_digests_get_an_alert_each_and_a_retry_gets_none(services):
    for id_ in "aab":
        channels.send("pagerduty://r@k", evolve(digest(1), id=id_))
    assert len(services.open_alerts) == 2


@pytest.mark.parametrize("scheme", ["opsgenie", "jira"])
def test_one_alert_reaches_every_responder(services, scheme):
    assert channels.send(f"{scheme}://key/@ann/@bob", notice("API down")) is None
    [alert] = services.open_alerts.values()
    assert len(alert["responders"]) == 2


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
