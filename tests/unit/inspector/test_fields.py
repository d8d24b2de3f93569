import json

import pytest

from sluice.inspector.fields import at, job_name


@pytest.mark.parametrize(
    ("document", "name"),
    [
        ({"type": "job", "task": "resize"}, "resize"),
        ({"task": "resize", "payload": {"type": "jpeg"}}, "resize"),
        ({"class": "Sidekiq::Wrapper", "wrapped": "MailJob"}, "MailJob"),
        ({"displayName": "App\\Jobs\\Mail", "job": "Queue\\Handler@call"}, "App\\Jobs\\Mail"),
        ({"EventType": "OrderPlacedV2"}, "OrderPlacedV2"),
        ({"type": "order", "action": "created"}, "order / created"),
        ({"detail-type": "API Call", "detail": {"eventName": "Put"}}, "API Call / Put"),
        ({"Records": [{"eventName": "ObjectCreated:Put"}]}, "ObjectCreated:Put"),
        ({"body": json.dumps({"meta": {"job_type": "s3.copy"}})}, "s3.copy"),
        ({"name": "send-mail", "data": {}}, "send-mail"),
        ({"job": "job-17", "type": "export"}, "export"),
        ({"name": "Ann", "displayName": "Ann"}, ""),
        ({"name": "Ann", "data": {}}, ""),
        ({"task": "Buy some milk"}, ""),
        ({"job": "ab12cd34", "event": "0b6f1c52-7d3e-4a19-9c80-52e7f4a6d1b3"}, ""),
        ("text", ""),
    ],
)
def test_the_most_specific_name_is_used_and_never_an_id(document, name):
    assert job_name(document) == name


@pytest.mark.parametrize("path", ["a.c", "a.b.c", "a[1]", "b", ""])
def test_a_path_that_leads_nowhere_finds_nothing(path):
    assert at({"a": {"b": 1}}, path) is None
