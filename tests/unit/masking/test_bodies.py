import json
import uuid

import pytest

from sluice.masking import masked_body, masked_text


@pytest.mark.parametrize(
    "text",
    [
        '{"user": {"Password": "hunter2"}, "firstName": "hunter2", "api_key": ["hunter2"]}',
        json.dumps({"Message": json.dumps({"token": "hunter2"}), "UnsubscribeURL": "hunter2"}),
        '{"note": "write to hunter2@example.com"}',
        '{"cut": 1, "secret": "two words hunter2',
        "login failed: password=hunter2&x=1",
        "{'client_secret': 'hunter2'}",
        "Authorization: Token hunter2\nCookie: a=1; sid=hunter2\npassword: correct horse hunter2",
        '{"userPass": "hunter2", "customerSsn": "hunter2", "encryptionKey": "hunter2"}',
        "<password>hunter2</password>",
        "Authorization: Bearer hunter2abc",
        "postgres://ann:hunter2@db/x https://example.com/a?sig=hunter2",
        "-----BEGIN PRIVATE KEY-----\nhunter2",
        "sk_live_hunter2hunter2 eyJhunter2hunter2.x.y",
        '{"n": 4111111111111111, "m": "4111 1111 1111 1111"}',
        "call +44 20 7946 4111, or 555-867-4111, from 10.41.11.1",
    ],
)
def test_what_is_secret_or_personal_is_masked(text):
    for shown in (masked_body(text, 500), masked_text(text, 500)):
        assert not any(each in shown for each in ("hunter2", "4111", "41.11")), shown


def test_what_explains_a_failure_is_shown():
    body = json.dumps(
        {"order": 1001, "id": str(uuid.UUID(int=7**40)), "at": "2026-01-02T03:04:05Z"}
    )
    assert masked_body(body, 500) == body


@pytest.mark.parametrize(
    "text", ["[" * 500_000, "1" * 10**6, "a." * 10**5, "\x1b\n" * 500], ids=len
)
def test_a_sample_is_short_and_one_line(text):
    shown = masked_body(text, 200)
    assert shown.isprintable()
    assert len(shown) == 200 or shown == "***"


def test_a_value_is_masked_by_the_name_beside_it():
    assert "hunter2" not in masked_body('[{"name": "X-Api-Key", "value": "hunter2"}]', 500)
