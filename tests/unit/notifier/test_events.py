import json

from sluice.notifier.events import SnsMessage, messages_in
from tests.support.samples import PROJECT


def test_the_sample_event_is_read():
    [message] = messages_in(json.loads((PROJECT / "events/notifier-notice.json").read_text()))
    assert message.subject.startswith("[sluice]")
    assert message.attributes["severity"] == "critical"


def test_a_message_may_have_no_subject_and_no_attributes():
    sns = {"MessageId": "id", "Timestamp": "1970-01-01T00:01:00.500Z", "Message": "text"}
    event = {"Records": [{"Sns": sns | {"Subject": None, "MessageAttributes": None}}]}
    assert list(messages_in(event)) == [SnsMessage("id", 60.5, "", "text", {})]
