"""Tokens are generated, and written as real encoders write them."""

import base64
import html
import json
import re
import string
import uuid
from random import Random
from urllib.parse import quote, quote_plus

import pytest

from sluice.masking import masked_body, masked_lines, masked_text, without_credentials


def as_json(text):
    return json.dumps(text)[1:-1]


ENCODERS = {
    "none": str,
    "json": as_json,
    "json with slashes": lambda text: as_json(text).replace("/", "\\/"),
    "json for html": lambda text: re.sub("[=<>&']", lambda c: f"\\u{ord(c[0]):04x}", as_json(text)),
    "json in capitals": lambda text: re.sub(r"[^\w ]", lambda c: f"\\u{ord(c[0]):04X}", text),
    "url": lambda text: quote(text, safe=""),
    "url with slashes": quote,
    "url in lower case": lambda text: re.sub("%..", lambda c: c[0].lower(), quote(text, safe="")),
    "form": quote_plus,
    "html": html.escape,
    "html in decimal": lambda text: re.sub(r"[^\w ]", lambda c: f"&#{ord(c[0])};", text),
    "html in hex": lambda text: re.sub(r"[^\w ]", lambda c: f"&#x{ord(c[0]):X};", text),
    "html by name": lambda text: (
        html.escape(text).replace("+", "&plus;").replace("/", "&sol;").replace("=", "&equals;")
    ),
}
SHAPES = {
    "base64": lambda random: base64.b64encode(random.randbytes(32)).decode(),
    "url-safe": lambda random: base64.urlsafe_b64encode(random.randbytes(24)).decode(),
    "hex": lambda random: random.randbytes(16).hex(),
    "base32": lambda random: base64.b32encode(random.randbytes(25)).decode(),
    "prefixed": lambda random: "live_" + "".join(random.choices(string.ascii_letters, k=32)),
    "dotted": lambda random: "".join(random.choices(f"{string.ascii_letters}0189.~_-", k=40)),
    "grouped": lambda random: "-".join(random.randbytes(5).hex() for _ in range(5)),
}


def shows_part_of(secret, shown):
    pieces = re.findall(r"(?=([A-Za-z0-9]{6}))", secret)
    return any(piece in shown for piece in pieces)


@pytest.mark.parametrize("outer", ENCODERS)
def test_a_configured_secret_is_removed_under_any_two_encoders(outer):
    random = Random(outer)
    for inner in ENCODERS.values():
        # Plain words, so that only being known can give it away.
        marks = random.choices("+/=&<>\"' %é\\", k=3)
        secret = f"orange{marks[0]}purple{marks[1]}silver{marks[2]}yellow"
        echo = ENCODERS[outer](inner(secret))
        if outer == "form" and " " in secret:  # Its spaces would be encoded twice over.
            echo = ENCODERS[outer](secret)
        assert without_credentials(f"Refused ({echo}).", [secret]) == "Refused ([secret]).", echo


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_an_unknown_token_is_masked_by_its_format(shape, encoder):
    random = Random(shape + encoder)
    for _ in range(10):
        token = SHAPES[shape](random)
        shown = masked_text(f"Refused {ENCODERS[encoder](token)} at once", 500)
        assert shown == "Refused *** at once", token


def test_a_secret_is_not_cut_before_it_is_recognised():
    secret = "orange purple silver yellow"
    for padding in range(15_660, 16_010, 7):
        assert not shows_part_of(secret, without_credentials(" " * padding + secret, [secret]))
    for padding in range(1980, 2001):
        assert "ann" not in masked_text(" " * padding + "ann.smith@example.com", 100)


NAMED = [
    "password:\thunter2",
    "password:\n  hunter2",
    "mysql --password hunter2 db",
    "tool --db-password 'a hunter2' --api-key hunter2 -token hunter2",
    "curl -u ann:hunter2 example.com",
    '[["Authorization", "Token hunter2"]]',
    '["Host", "example.com", "X-Api-Key", "hunter2"]',
    "[(b'authorization', b'Token hunter2')]",
    '<password type="text">hunter2</password>',
    '<wsse:Password Type="a#PasswordText">\n hunter2</wsse:Password>',
    "<apiKey><![CDATA[hunter2]]></apiKey>",
    '<entry key="db.password">hunter2</entry>',
    '<input name="password" type="hidden" value="hunter2">',
    '{"password": "hunter2", broken',
    '{"password"\n:\n"a \\" hunter2", broken',
    '{"tokens": ["a]", "hunter2"], broken',
    '{"credentials": {"a": {"b": 1}, "c": "hunter2"}, broken',
    '{"name": "X-Api-Key", "value": "hunter2", broken',
    "{:password => 'hunter2'}",
    "user[password]=hunter2",
    "X-Auth: Token hunter2",
    "url: /items.json?key=hunter2hunter2hunter",
    '{"loc": ["body", "password"], "msg": "Too short", "input": "hunter2"}',
    '{"value": "hunter2", "msg": "Invalid value", "path": "password"}',
    '{"field": "apiKey", "rejectedValue": "hunter2"}',
    '{"secret": {"a": {"b": {"c": 1}, "d": "x"}, "e": "hunter2"}, broken',
    "Incorrect API key provided: hunter2",
    "Key (token)=(hunter2) already exists",
    "pat-eu1-hunter2c-5b7d-4486",
    "GET items?a=1&k=hunter2",
    "postgres://ann:p@hunter2@db/x",
    "postgres://ann:p/hunter2@db/x",
    "Invalid API key 'hunter2'",
    "CREATE USER ann WITH PASSWORD 'hunter2'",
    "The password is hunter2",
    "password\thunter2",
    "Authorization=ApiKey hunter2",
    "Server=db;Password=my hunter2;Timeout=5",
    "<Header><Name>ApiKey</Name><Value>hunter2</Value></Header>",
    "<tr><td>Password:</td><td>hunter2</td></tr>",
    "<password>\n<value>hunter2</value></password>",
    'Content-Disposition: form-data; name="password"\r\n\r\nhunter2\r\n--end',
    "- name: DB_PASSWORD\n  value: hunter2",
    "Header(name=Authorization, value=Token hunter2)",
    "secret: |\n  my hunter2",
    "password: >\n  my hunter2",
    '7,"{""password"":""hunter2""}"',
    "Command '['curl', '-u', 'ann:hunter2']' returned 1",
    "Command '['mysql', '-uroot', '-phunter2']' returned 1",
    "mysql -phunter2 orders",
    "run=tool+--password+hunter2",
    "h=Bearer+hunter2",
]


@pytest.mark.parametrize("text", NAMED)
def test_a_credential_is_masked_by_the_name_beside_it(text):
    for encoder in ("none", "json", "json for html", "url", "html"):
        written = ENCODERS[encoder](text)
        for shown in (masked_body(written, 500), without_credentials(written)):
            assert "hunter2" not in shown, encoder


@pytest.mark.parametrize(
    "text",
    [
        f"No job {uuid.UUID(int=7**45)} in jobs/{str(uuid.UUID(int=11**36)).upper()}",
        "send-weekly-report-to-all-regional-managers-2026 failed",
        "nightly_export_csv_to_sftp_v2_2026_12_26_retry_3",
        "ProvisionedThroughputExceededException: Rate exceeded",
        "ProcessOrderPaymentNotificationHandlerV2 timed out",
        "PUBLIC_API_BILLING_LIMIT_EXCEEDED",
        "sluice-ChangeQueue-Zp4Kd8WnB1sE",
        "s3://inbox/incoming/2026/12/26/orders_20261226T093000Z.csv",
        "No order 507f1f77bcf86cd799439011",
        '{"job_name": "rebuild-index", "taskName": "resize"}',
        '{"ok": false, "error": "invalid_auth", "warning": "old"}',
        "AuthenticationError: Basic authentication is required",
        "Basic validation failed at 09:30:15, in sluice.processor.handling.Batch.handle",
        "Could not connect to sqs.eu-west-1.amazonaws.com",
        "Unauthorized: ask the owner. Is 100% of it paid?",
        "ExpiredToken: The security token included in the request is expired",
        "Unexpected token 'DOCTYPE' at position 0",
        "<td>Invalid token</td><td>The account is suspended</td>",
        "NameError: name 'customer' is not defined",
        "export_xlsx_q3_2026_fx_adj_jpy failed with Npgsql.NpgsqlException",
        "No such key /img/jpg/2026/q4/pdf-to-jpg.jpg",
        "<Code>InvalidToken</Code><Message>Ask for another</Message>",
        "GET https://registry.example:443/packages/@acme/tools failed",
    ],
)
def test_what_explains_a_failure_stays_readable(text):
    assert masked_text(text, 500) == text
    assert masked_body(text, 500) == text


@pytest.mark.parametrize(
    "name",
    [
        "d{:.13}.cloudfront.net",
        "orders-db.{:.12}.eu-west-1.rds.amazonaws.com",
        "{:.10}.execute-api.us-east-1.amazonaws.com",
        "/static/js/main.{:.8}.chunk.js",
        "billing-export-worker-{:.10}-x2k4q",
    ],
)
def test_a_host_or_a_file_with_a_short_random_part_stays_readable(name):
    random = Random(name)
    for _ in range(50):
        text = name.format("".join(random.choices(string.ascii_lowercase + string.digits, k=13)))
        assert masked_text(text, 500) == text


@pytest.mark.parametrize(
    "text",
    [
        "files/private/Zp4Kd8WnB1sEq7Xv2Lm9Tz",
        "qzxvb-jkwpt-mxrfd-xqzzp",
        "shop_live_Zx8Qp2Lk9Vt3Bn7Wq4",
    ],
)
def test_words_do_not_hide_a_whole_token(text):
    assert masked_text(text, 500) == "***"


def test_a_validators_message_about_a_private_field_stays_readable():
    text = '{"name": "VALIDATION_ERROR", "errors": {"email": ["has already been taken"]}}'
    assert masked_text(text, 500) == text


def test_a_letters_cause_keeps_personal_data_and_a_notice_does_not():
    text = "ann@example.com has no card 4111 1111 1111 1111"
    assert without_credentials(text) == text
    assert masked_text(text, 500) == "*** has no card ***"


def test_a_traceback_keeps_its_lines_and_loses_its_control_characters():
    text = 'Traceback:\n  File "/var/task/handler.py"\nValueError: token=abc \x1b[31m'
    assert masked_lines(text) == text.replace("abc", "***").replace("\x1b", "\ufffd")
