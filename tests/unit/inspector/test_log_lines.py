import json

import pytest

from sluice.inspector.log_lines import ERROR_TERMS, error_in, invocation, joined
from sluice.ports import LogEvent
from tests.support.fake_logs import python_error

ID, NEXT_ID = "8f5e2c1a-4b3d-4e6f-9a7b-1c2d3e4f5a6b", "1a2b3c4d-0000-4e6f-9a7b-1c2d3e4f5a6b"
TIME = "2026-01-01T10:00:00.123Z"
TRACEBACK = (
    "Traceback (most recent call last):\n  File \"app.py\", line 7, in ship\nKeyError: 'sku'"
)
NODE = {"errorType": "TypeError", "errorMessage": "no sku", "stack": ["    at ship (app.js:7:1)"]}
RUBY = {"errorMessage": "no sku", "errorType": "Function<KeyError>", "stackTrace": ["app.rb:7"]}
DUMPED = json.dumps({"Records": [{"body": "ERROR: Task timed out after", "errorType": "Error"}]})


def structured(**fields):
    return json.dumps({"timestamp": TIME, **fields})


def platform(kind, **record):
    return json.dumps({"type": f"platform.{kind}", "record": {"requestId": ID, **record}})


def events(*texts):
    return [LogEvent(1.0, "stream", text) for text in texts]


# The text, its headline, a part of its trace, and whether it ended the invocation.
ERRORS = {
    "python": (python_error("KeyError: 'sku'"), "KeyError: 'sku'", "app.py", True),
    "python logger": (f"[ERROR]\t{TIME}\t{ID}\tNo stock\n", "No stock", "", False),
    "python basicConfig": ("ERROR:root:No stock", "root:No stock", "", False),
    "python printed": (TRACEBACK, "KeyError: 'sku'", "app.py", False),
    "python json": (
        structured(log_level="ERROR", errorType="KeyError", errorMessage="a", stackTrace=["b.py"]),
        *("KeyError: a", "b.py", True),
    ),
    "powertools python": (
        structured(level="ERROR", message="Not shipped", exception=TRACEBACK),
        *("Not shipped: KeyError: 'sku'", "app.py", False),
    ),
    "powertools node": (
        structured(level="ERROR", message="a", error={"name": "E", "message": "b", "stack": "c"}),
        *("a: E: b", "c", False),
    ),
    "node": (
        f"{TIME}\t{ID}\tERROR\tInvoke Error \t{json.dumps(NODE)}\n",
        *("TypeError: no sku", "app.js", True),
    ),
    "node at start": (
        f"{TIME}\tundefined\tERROR\tUncaught Exception \t{json.dumps(NODE)}\n",
        *("TypeError: no sku", "app.js", True),
    ),
    "node json": (structured(level="ERROR", message=NODE), "TypeError: no sku", "app.js", True),
    "pino": (structured(level=50, err={"type": "Error", "message": "a"}), "Error: a", "", False),
    "python logger.exception": (
        f"[ERROR]\t{TIME}\t{ID}\tNot shipped\n{TRACEBACK}",
        *("KeyError: 'sku'", "app.py", False),
    ),
    "java": (
        "no sku: java.lang.IllegalStateException\njava.lang.IllegalStateException: no sku\n"
        "\tat shop.App.ship(App.java:7)\n",
        *("java.lang.IllegalStateException: no sku", "App.java", True),
    ),
    "log4j": (f"2026-01-01 10:00:00 {ID} ERROR App - No stock", "App - No stock", "", False),
    "dotnet": (
        f"{TIME}\t{ID}\tfail\tSystem.Exception: no sku\n   at Shop.App.Ship() in App.cs:line 7\n",
        *("System.Exception: no sku", "App.cs", False),
    ),
    "go": (
        '2026/01/01 10:00:00 {"errorMessage":"no sku","errorType":"errorString"}',
        *("errorString: no sku", "", True),
    ),
    "ruby": (
        f"Error raised from handler method\n{json.dumps(RUBY, indent=2)}",
        *("Function<KeyError>: no sku", "app.rb", True),
    ),
    "printed": ("Error processing order 7: no sku", "Error processing order 7: no sku", "", False),
    "old timeout": (
        f"{TIME} {ID} Task timed out after 3.00 seconds\n\n",
        *("Task timed out after 3.00 seconds", "", True),
    ),
    "timeout": (f"REPORT RequestId: {ID}\tStatus: timeout\n", "Task timed out", "", True),
    "json timeout": (platform("report", status="timeout"), "Task timed out", "", True),
    "memory": (
        f"REPORT RequestId: {ID}\tStatus: error\tError Type: Runtime.OutOfMemory\n",
        *("Runtime.OutOfMemory", "", True),
    ),
    "json memory": (
        platform("report", status="error", errorType="Runtime.OutOfMemory"),
        *("Runtime.OutOfMemory", "", True),
    ),
    "exit": (
        f"RequestId: {ID} Error: Runtime exited with error: signal: killed",
        *("Error: Runtime exited with error: signal: killed", "", True),
    ),
}


@pytest.mark.parametrize(("text", "headline", "frame", "is_fatal"), ERRORS.values(), ids=ERRORS)
def test_the_errors_of_each_runtime_are_read(text, headline, frame, is_fatal):
    error = error_in(text)
    assert (error.headline, error.is_fatal) == (headline, is_fatal)
    assert frame in error.trace
    assert any(term in text for term in ERROR_TERMS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        DUMPED,
        f"Received {DUMPED}",
        str(json.loads(DUMPED)),
        f"[INFO]\t{TIME}\t{ID}\t{DUMPED}",
        f"[WARNING]\t{TIME}\t{ID}\tTimeoutError: trying again",
        f"{TIME}\t{ID}\tINFO\t{json.dumps(NODE)}",
        structured(level="INFO", message=NODE),
        structured(error="declined"),
        '    "errorMessage": "declined",',
        "Error count: 0",
        "ERRORS=0",
        f"REPORT RequestId: {ID}\tDuration: 2.00 ms\t\n",
        "INIT_REPORT Init Duration: 10000.00 ms\tPhase: init\tStatus: timeout",
        platform("report", status="success"),
        '{"a":' * 100_000,
        '{"type": "platform.report", "record": [], "level": {}}',
    ],
    ids=lambda text: text[:40],
)
def test_a_line_that_only_mentions_an_error_is_none(text):
    assert error_in(text) is None


def test_a_printed_traceback_becomes_one_entry_apart_from_the_lines_around_it():
    entries = joined(events("Shipping\n", *TRACEBACK.splitlines(keepends=True), "Done\n"))
    assert [entry.text for entry in entries] == ["Shipping", TRACEBACK, "Done"]


@pytest.mark.parametrize("name", ["ruby", "dotnet"])
def test_an_error_is_the_same_when_each_line_is_an_event(name):
    text = ERRORS[name][0]
    [entry] = joined(events(*text.splitlines()))
    assert error_in(entry.text) == error_in(text)


@pytest.mark.parametrize(
    ("before", "own", "after"),
    [
        (
            ["a", f"REPORT RequestId: {NEXT_ID}"],
            [f"START RequestId: {ID}", "known", f"END RequestId: {ID}", f"REPORT RequestId: {ID}"],
            [f"START RequestId: {NEXT_ID}", "b"],
        ),
        ([], ["known", f"REPORT RequestId: {ID}", ERRORS["old timeout"][0]], ["KeyError: 1"]),
        (["a"], [platform("start"), "known", platform("report")], [platform("initStart"), "b"]),
        ([], [structured(level="INFO", requestId=ID), "known"], [f"{TIME}\t{NEXT_ID}\tERROR\tb"]),
        ([], [f"START RequestId: {ID}", "known", NEXT_ID, structured(requestId=NEXT_ID), "b"], []),
    ],
    ids=["text", "timeout after the report", "json", "no platform lines", "other ids"],
)
def test_an_invocation_has_only_its_own_events(before, own, after):
    [known] = events("known")
    assert list(invocation(events(*before, *own, *after), known)) == events(*own)


def test_a_stream_that_ends_too_soon_gives_only_the_known_event():
    [known] = events("known")
    assert list(invocation(events("KeyError: 1"), known)) == [known]
