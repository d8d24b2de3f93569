from sluice.notifier.events import SnsMessage
from sluice.notifier.posts import from_message
from tests.support.notifier_rig import alarm


def test_an_alarm_and_its_resolution_are_one_readable_incident():
    raised, ended = (
        from_message(alarm("ALARM", "OK"), "test"),
        from_message(alarm("OK", "ALARM"), "test"),
    )
    assert raised.title == "[test] Alarm: test-dead-letters"
    assert raised.severity == "critical"
    assert "Do this.\n\nToo many." in raised.text
    assert ended.incident == raised.incident
    assert ended.severity == "critical"
    assert ended.is_resolved
    assert from_message(alarm("OK", "INSUFFICIENT_DATA"), "test") is None
    assert from_message(alarm("ALARM", "OK", "test-notifier-failing"), "test").is_about_notifier
    assert not raised.is_about_notifier


def test_text_stays_text():
    live = "<!channel> <@U1> @everyone <https://a.example|b> [c](https://d.example) www.e.example"
    post = from_message(SnsMessage("id", 0, live, live, {}), "test")
    for markup in ("<", ">", "@", "://", "](", "www."):
        assert markup not in post.title + post.text
