import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sluice.inspector import patterns
from sluice.inspector.patterns import cause_pattern
from sluice.signatures import pattern_of

HOSTS = ["alpha", "db-primary", "db2", "api.example.com", "eu.shop.example.co.uk", "10.0.0.7"]
LOGINS = ["ann", "bob", "ann.lee", "u17", "fred"]
PEOPLE = ["Ann", "Bob Stone", "Zoë O'Neil", "Jan van Dijk", "Mary-Jo McKay"]
PATHS = ["/tmp/a.txt", "/mnt/in/report", "/tmp/7/b", "in/c.csv", "d.pdf", r"C:\in\e.doc"]
PHRASES = ["blue", "blue mug", "Large Red Shirt", "size 2 shoes"]
ROWS = ["1, Ann, null", "2, it's (very) odd, t", "3, a@example.com, error\nnot sent"]


@pytest.mark.parametrize(
    ("cause", "values"),
    [
        ("Error: getaddrinfo ENOTFOUND {}", HOSTS),
        ("java.net.UnknownHostException: {}: Name or service not known", HOSTS),
        ("HTTPSConnectionPool(host='{}', port=443): Read timed out.", HOSTS),
        ("dial tcp: lookup {} on 10.0.0.2:53: no such host", HOSTS),
        ('connection to server at "{}", port 5432 failed', HOSTS),
        ("Can't connect to MySQL server on '{}' (timed out)", HOSTS),
        ("Error 111 connecting to {}:6379. Connection refused.", HOSTS),
        ("No such host is known. ({}:443)", HOSTS),
        ("Could not connect to {}", HOSTS),
        ("Host {} is unreachable", HOSTS),
        ("Certificate of {} has expired", HOSTS[3:]),
        ("User {} not found", LOGINS + PEOPLE),
        ("User not found: {}", LOGINS + PEOPLE),
        ("Permission denied for user {}", LOGINS),
        ("Login failed for user '{}'.", LOGINS + PEOPLE),
        ("Invalid user {} from 10.0.0.7", LOGINS),
        ("Rejected: user={} reason=locked", LOGINS),
        ("User: arn:aws:iam::123456789012:user/{} is not authorized", LOGINS),
        ("No customer named {}", LOGINS + PEOPLE),
        ("Customer {} has no address", LOGINS + PEOPLE),
        ("No mailbox for {}", PEOPLE[1:]),
        ("[Errno 2] No such file or directory: '{}'", [*PATHS, "my notes.txt", "notes"]),
        ("ENOENT: no such file or directory, open '{}'", [*PATHS, "/tmp/my notes"]),
        ("open {}: permission denied", [*PATHS, "/tmp/My Files/b.pdf"]),
        ("Cannot read {}.", PATHS),
        ("No access to arn:aws:s3:::{} today", ["shop/a", "shop/b/c.png"]),
        ("Product '{}' is sold out", PHRASES),
        ("ValueError: could not convert string to float: '{}'", [*PHRASES, "", "n/a", "1,5"]),
        ('NumberFormatException: For input string: "{}"', PHRASES),
        ('invalid input syntax for type integer: "{}"', PHRASES),
        ('violates check constraint "c"\nDETAIL:  Failing row contains ({}).', ROWS),
        ("DETAIL: Key (email)=({}) already exists.", ROWS),
        ("(1062, \"Duplicate entry '{}' for key 'users.email'\")", ROWS),
        ('E11000 duplicate key error index: email_1 dup key: {{ email: "{}" }}', ROWS),
        ("Cannot insert duplicate key. The duplicate key value is ({}).", ROWS),
        ("Field required [type=missing, input_value={}, input_type=dict]", ROWS),
        ("KeyError: '{}'", ["order-17", "order-18", "user_1", "a1b2c3"]),
        ("ValueError: '{}' is not a valid Size", PHRASES),
        ("Server {} is down", HOSTS),
        ("Max retries exceeded with url: {} (Caused by", ["/a", "/b/c?user=ann"]),
        ("Query returned {} rows", ["404", "500", "7"]),
        ("Invalid zip code {}", ["90210", "10001"]),
        ("Failed to resolve '{}' ([Errno -2] Name or service not known)", HOSTS),
        ("Could not resolve host {}", HOSTS),
        ("No match for the name '{}'", PEOPLE),
        ("Certificate of {} has expired", ["shop.example.dev", "shop.example.co"]),
        ("NoSuchFileException: {}", ["in/a/photo", "in/b/avatar", *PATHS]),
        ("Cannot unpack {}", ["in/a.zip", "/tmp/b.zip", "Report.zip"]),
        ("Cannot read '{}'", [*PATHS[3:5], "my notes.txt"]),
        ("arn:aws:iam::123456789012:user/{} is not authorized", ["ann", "Ops.Admin", "ci/deploy"]),
        ("No such user {}", LOGINS + PEOPLE),
        ("Cannot notify user {}", LOGINS + PEOPLE),
        ("Cannot reach host {}", HOSTS),
        ("insert into t (a) values ({}) - deadlock", ["1", "'a) b', now()", "'a'), ('b'"]),
        ("no such column\nLINE 1: SELECT {}\n        ^", ["'a' FROM t", "'b c', d FROM t"]),
        ("failed [parameters: ({})]", ROWS),
    ],
)
def test_causes_that_differ_by_a_value_are_one_group(cause, values):
    assert len({cause_pattern(cause.format(value)) for value in values}) == 1


@pytest.mark.parametrize(
    ("cause", "names"),
    [
        ("KeyError: '{}'", ["currency", "shipping_address", "line1", "line2", "Due Date", "A b"]),
        ("'{}'", ["currency", "shipping_address", "s3", "facade", "decade"]),
        ("Failed: KeyError('{}')", ["currency", "shipping_address"]),
        ('violates unique constraint "{}"', ["users_pkey", "users_email_key", "uk_93a1", "uk_7f2"]),
        ('relation "{}" does not exist', ["orders", "users"]),
        ('null value in column "{}" of relation "users"', ["line1", "line2", "email"]),
        ("Key ({})=(a@example.com) already exists.", ["email", "login"]),
        ("Duplicate entry 'a b' for key '{}'", ["users.email", "users.login"]),
        ("E11000 duplicate key error index: {} dup key: {{ a: 1 }}", ["email_1", "login_1"]),
        ("No module named '{}'", ["psycopg2", "urllib3", "shop.local", "shop.test"]),
        ("Cannot find module '{}'", ["./pricing", "./stock", "uuid", "socket.io"]),
        ("name '{}' is not defined", ["total", "price"]),
        ("'{}' object is not subscriptable", ["NoneType", "int"]),
        ("'{}' is a required property", ["email", "sku"]),
        ("undefined method '{}' for nil", ["total", "price"]),
        ("{}.json is not a function", ["response", "request"]),
        ("An error occurred ({}) when calling the HeadObject operation", ["403", "404"]),
        ("Denied when calling the {} operation", ["ListObjectsV2", "StartSessionV2"]),
        ("Cannot POST {}", ["/orders", "/refunds"]),
        ("No access to arn:aws:dynamodb:eu-west-1:123456789012:table/{}", ["Orders", "Users"]),
        ("Upstream returned {}", ["404", "503"]),
        ("{}: failed", ["java.io.IOException", "java.net.SocketException", "System.Net.Error"]),
        ("{}: failed", ["psycopg2.errors.UniqueViolation", "psycopg2.DataError", "S3Error"]),
        ("SQLSTATE[{}]: failed", ["23505", "40001", "40P01"]),
        ("ORA-{}: failed", ["00001", "00060"]),
        ("[Errno {}] failed", ["2", "13", "-2"]),
        ("OperationalError: ({}, 'failed')", ["1205", "1213"]),
        ("Runtime exited with error: exit status {}", ["1", "137"]),
        ('API said {{"message": "{}"}}', ["Card was stolen", "Amount is small"]),
        ("Gateway sent '{}'", ["card declined", "insufficient funds"]),
        ("Error: '{}'", ["Sold out", "Shop is shut"]),
        ("User {}", ["not found", "is locked", "suspended", "Not Found", "Already Exists"]),
        ("User {} not found", ["profile", "address", "subscription", "ann"]),
        ("User {} failed", ["signup", "checkout"]),
        ("Could not connect to {}", ["database", "redis", "Stripe", "the broker"]),
        ("Missing column '{}'", ["Unit Price", "Due Date"]),
        ("Invalid column name '{}'.", ["Total", "Price"]),
        ("permission denied for {} orders", ["table", "schema", "function"]),
        ('Cannot invoke "{}(int, int)"', ["Cart.add", "Cart.remove"]),
        ("Missing {}", ["order.id", "order.name", "user.email"]),
        # The cause follows a statement.
        ("INSERT INTO t (a) VALUES ('x') was aborted: {}", ["deadlock", "value too long"]),
        ("Bad template at LINE 3: {}", ["unknown tag", "open quote"]),
        ("Call failed [parameters: a=1]: {}", ["timeout", "forbidden"]),
        # A quoted phrase is not a value.
        ('Request "{} /orders" failed', ["GET", "POST"]),
        ("Step '{}' failed", ["Charge card", "Send receipt"]),
        ("Cannot ship an order in the state '{}'", ["on hold", "awaiting payment"]),
        ('{{"errors": ["{}"]}}', ["Name is blank", "Price is negative"]),
        ('{{"customer": "{}"}}', ["is required", "is archived"]),
        ("Unexpected value '{}'", ["card declined", "insufficient funds"]),
        ("Worker sent '{} a.csv'", ["cannot parse", "cannot open"]),
        # The word after a label is a state or a field.
        ("Account {}", ["Frozen", "Overdrawn"]),
        ("Error: user {}.", ["offline", "underage"]),
        ("Host {}", ["offline", "unhealthy"]),
        ("Customer {} is missing", ["tax", "discount"]),
        ("user {} must be a string", ["bio", "nickname"]),
        ("No value for {}", ["Unit Price", "Sales Tax"]),
        # A name in the code looks like a path or a host.
        ("panic at {}:42", ["cart.go", "stock.go", "/var/task/cart.js", "/var/task/stock.js"]),
        ('File "/var/task/{}.py", line 3', ["cart", "stock"]),
        ("No handler for route {}", ["/orders", "/refunds"]),
        ("Rule {}:12 failed", ["fraud.check", "stock.check"]),
        ("{} is undefined", ["reply.json", "reply.html"]),
        ("Missing {}", ["billing.zip", "shipping.zip"]),
        ("ParameterNotFound: {}", ["/shop/db/password", "/shop/mail/key"]),
        ('Cannot invoke it because "{}" is null', ["sku", "price"]),
    ],
)
def test_causes_that_differ_by_a_name_or_a_code_are_different_groups(cause, names):
    assert len({cause_pattern(cause.format(name)) for name in names}) == len(names)


@pytest.mark.parametrize(
    "cause",
    [
        "",
        "HTTP 422",
        "API answered 503",
        "Error: Out of stock",
        "Error: Kiki",
        "KeyError: 'currency'",
        "No such user 'ann'",
        "No customer 17",
        "User: arn:aws:sts::123456789012:assumed-role/shop/resize is not authorized",
        "No s3://bucket/a.txt for ann@example.com",
        "status=404,user=ann@example.com",
        "404 Not Found: 'ann' in facade",
        "Request failed with status code 503",
        "connect ECONNREFUSED 10.0.0.7:5432",
        "ENOENT: no such file or directory, open '/tmp/17.csv'",
        "2026-01-02T03:04:05Z Task timed out after 3.00 seconds",
        "TypeError: Cannot read properties of undefined (reading 'id')",
        "An error occurred (ThrottlingException) when calling the PutItem operation: Rate exceeded",
    ],
)
def test_a_cause_that_needs_no_correction_keeps_its_stored_pattern(cause):
    assert cause_pattern(cause) == pattern_of(cause)


def test_each_rule_has_one_capturing_group():
    """A match's group number is what tells which rule it came from."""
    values = [*patterns._HOSTS, *patterns._PEOPLE, *patterns._PATHS, *patterns._QUOTED_VALUES]
    assert re.compile(patterns._PART).groups == len(
        [*patterns._KEPT, *patterns._LEFT_ALONE, *values]
    )


@given(st.text())
def test_any_text_has_a_pattern(cause):
    assert bool(cause_pattern(cause)) == bool(cause.split())
