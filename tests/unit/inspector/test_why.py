import json

import pytest

from sluice.inspector import why
from sluice.inspector.why import Failure, explain
from sluice.ports import Message
from tests.support.fake_logs import STREAM, FakeLogs, python_error
from tests.support.timeline import Timeline

QUEUE = "arn:aws:sqs:us-east-1:123456789012:orders-queue"
ID, OTHER_ID = "8f5e2c1a-4b3d-4e6f-9a7b-1c2d3e4f5a6b", "1a2b3c4d-0000-4e6f-9a7b-1c2d3e4f5a6b"
HOUR = 3600
AT = 1_700_000_000  # The consumer's first receive. Its retries take 180 seconds.
FAILURE = Failure(ID, AT - 1, AT, AT + 5 * HOUR)
EVENT = json.dumps({"Records": [{"messageId": ID, "body": "error"}, {"messageId": OTHER_ID}]})
KEY_ERROR = python_error("KeyError: 'sku'")


@pytest.fixture
def logs():
    return FakeLogs(Timeline())


@pytest.fixture
def consumer(logs):
    return logs.add_consumer(QUEUE)


def search(logs, *failures, queue=QUEUE, seconds=60, **options):
    until = logs.clock.time() + seconds
    return explain(logs, queue, failures or [FAILURE], logs.clock, until, **options)


@pytest.mark.parametrize(("stamp", "first"), [("1500", 1.5), ("", None), ("soon", None)])
def test_a_failure_takes_its_times_from_the_message(stamp, first):
    message = Message(ID, "", "", 1.0, system={"ApproximateFirstReceiveTimestamp": stamp})
    assert Failure.of(message, 9.0) == Failure(ID, 1.0, first, 9.0)


def test_the_error_that_follows_the_id_is_found(logs, consumer):
    logs.invocation(consumer, AT, python_error("ValueError: before"))
    logs.invocation(consumer, AT, EVENT, *["Working"] * 20, KEY_ERROR)
    found = search(logs)
    assert (found.found_by, found.error, found.at) == ("message id", "KeyError: 'sku'", AT)
    assert (found.function, found.log_group) == (consumer.function, consumer.log_group)
    assert (found.message_id, found.stream) == (ID, STREAM)
    assert '  File "/var/task/app.py", line 7, in handler' in found.lines


@pytest.mark.parametrize(
    ("lines", "error", "said"),
    [
        ([EVENT, "ERROR other", f"ERROR ours {ID}", KEY_ERROR], "ours", "with the id"),
        ([EVENT, "ERROR recovered", KEY_ERROR], "KeyError", "ended with"),
        (["ERROR other", ID, "ERROR ours", "ERROR later"], "ours", "another message"),
        (["ERROR other", "ERROR ours", f"Reporting {ID}"], "ours", "another message"),
    ],
)
def test_the_likeliest_error_of_a_batch_is_chosen(logs, consumer, lines, error, said):
    logs.invocation(consumer, AT, *lines)
    found = search(logs)
    assert found.error.startswith(error)
    assert said in found.summary


def test_a_timeout_is_found_in_the_report(logs, consumer):
    logs.invocation(consumer, AT, EVENT, status="timeout")
    assert search(logs).error == "Task timed out"


def test_the_errors_of_other_invocations_are_not_offered_for_a_logged_id(logs, consumer):
    logs.invocation(consumer, AT, KEY_ERROR)
    logs.invocation(consumer, AT, f"Handling {ID}")
    logs.invocation(consumer, AT, KEY_ERROR)
    logs.invocation(consumer, AT, KEY_ERROR, stream="another")
    found = search(logs)
    assert (found.found_by, found.error, found.lines) == ("message id", "", (f"Handling {ID}",))
    assert "no error" in found.summary


def test_a_later_receive_is_read_if_the_first_has_no_error(logs, consumer):
    logs.invocation(consumer, AT, *[ID] * 5)
    logs.invocation(consumer, AT + 60, ID, KEY_ERROR)
    assert search(logs).at == AT + 60


def test_the_id_of_any_letter_beats_a_match_by_time(logs, consumer):
    logs.invocation(consumer, AT, "ERROR unrelated")
    logs.invocation(consumer, AT + HOUR, OTHER_ID, KEY_ERROR)
    found = search(logs, FAILURE, Failure(OTHER_ID, AT, AT, AT + 2 * HOUR))
    assert (found.found_by, found.message_id) == ("message id", OTHER_ID)


def test_the_id_is_found_before_a_first_receive_that_was_from_the_dlq(logs, consumer):
    logs.invocation(consumer, AT, ID, KEY_ERROR)
    assert search(logs, Failure(ID, AT, AT + HOUR, AT + 2 * HOUR)).found_by == "message id"


@pytest.mark.parametrize(
    ("suffix", "sent", "first", "seen"),
    [
        ("", -3 * HOUR, 0, 3 * HOUR),
        ("", -3 * HOUR, 0, 181),
        ("", 0, 3 * HOUR, 3 * HOUR + 2),
        ("", 0, None, 3 * HOUR),
        (".fifo", 180, 0, 3 * HOUR),
        (".fifo", 180, 3 * HOUR, 3 * HOUR),
        (".fifo", 180, 3 * HOUR, 6 * HOUR),
        (".fifo", 180, None, 3 * HOUR),
        (".fifo", 0, 0, 3 * HOUR),
    ],
)
def test_only_errors_at_the_time_of_the_receives_are_offered(logs, suffix, sent, first, seen):
    consumer = logs.add_consumer(QUEUE + suffix)
    for offset in -3 * HOUR, -600, 600, 3 * HOUR:
        logs.invocation(consumer, AT + offset, *["ERROR unrelated"] * 2)
    logs.invocation(consumer, AT, KEY_ERROR)
    failure = Failure(ID, AT + sent, None if first is None else AT + first, AT + seen)
    found = search(logs, failure, queue=QUEUE + suffix)
    assert (found.found_by, found.error) == ("time", "KeyError: 'sku'")
    assert "may be about another message" in found.summary


def test_by_time_the_most_frequent_error_wins_and_then_the_nearest(logs, consumer):
    logs.invocation(consumer, AT, "ERROR once: Error, error, Exception")
    for offset in 120, 60:
        logs.invocation(consumer, AT + offset, f"ERROR no order {offset}")
        logs.invocation(consumer, AT + offset + 1, "ERROR as frequent")
    assert search(logs).error == "no order 60"


def test_by_time_a_printed_traceback_is_put_together(logs, consumer):
    lines = "Traceback (most recent call last):", '  File "app.py", line 7, in f', "KeyError: 'a'"
    logs.invocation(consumer, AT, *lines)
    found = search(logs)
    assert found.error == "KeyError: 'a'"
    assert lines[1] in found.lines


def test_another_functions_stream_in_a_shared_group_is_left_out(logs):
    consumer = logs.add_consumer(QUEUE, log_group="shop")
    logs.invocation(consumer, AT, ID, "ERROR theirs", stream="2026/01/01/orders-api[$LATEST]ab")
    logs.invocation(consumer, AT, ID, "ERROR ours", stream="2026/01/01/orders[7]ab")
    assert search(logs).error == "ours"


def test_what_is_shown_is_masked_and_bounded(logs, consumer):
    frames = "".join(f'\r  File "a.py", line {n}, in f # password=hunter2' for n in range(200))
    text = f"[ERROR] E: a@example.com {'x ' * 900}\rTraceback (most recent call last):{frames}"
    logs.invocation(consumer, AT, ID, text, stream="b@example.com")
    found = search(logs)
    assert "example.com" not in repr(found)
    assert "hunter2" not in repr(found)
    assert (len(found.error), len(found.lines)) == (300, why.MAX_LINES)


def test_a_dumped_event_is_masked(logs, consumer):
    logs.invocation(consumer, AT, json.dumps({"id": ID, "body": '{"password": "hunter2"}'}))
    [line] = search(logs).lines
    assert "hunter2" not in line


def test_a_queue_without_a_function_is_explained(logs):
    assert search(logs).summary.startswith("No Lambda function reads orders-queue")


def test_quiet_logs_are_explained(logs, consumer):
    found = search(logs)
    assert (found.found_by, found.log_group) == (None, consumer.log_group)
    assert "neither" in found.summary


def test_a_log_group_that_is_not_allowed_is_never_read(logs, consumer):
    found = search(logs, may_read=lambda _: False)
    assert f"not allowed to read the log group {consumer.log_group}" in found.summary
    assert logs.calls == [("consumers", QUEUE)]


@pytest.mark.parametrize("resource", [QUEUE, "/aws/lambda/orders"])
def test_a_refusal_is_reported(logs, consumer, resource):
    logs.denied.add(resource)
    found = search(logs)
    assert "access was denied" in found.summary
    assert "not authorized" in found.problem


def test_one_refused_log_group_does_not_hide_another(logs, consumer):
    logs.denied.add(consumer.log_group)
    logs.invocation(logs.add_consumer(QUEUE, "audit"), AT, KEY_ERROR)
    assert search(logs).log_group == "/aws/lambda/audit"


@pytest.mark.parametrize("seconds", [0, 1, 2, 10])
def test_no_call_starts_after_the_deadline(logs, consumer, seconds):
    logs.latency, logs.empty_pages = 1, 1000
    assert "time" in search(logs, seconds=seconds).summary
    assert len(logs.calls) == seconds


def test_a_slow_search_for_the_id_leaves_time_for_the_other(logs, consumer):
    logs.latency = 1
    logs.invocation(consumer, AT, KEY_ERROR)
    failures = [Failure(f"id-{n}", AT - HOUR, AT, AT + HOUR) for n in range(3)]
    assert search(logs, *failures, seconds=8).found_by == "time"


def test_the_number_of_calls_is_bounded(logs, consumer):
    logs.empty_pages = 1000
    failures = [Failure(f"id-{n}", AT - HOUR, AT + n * HOUR, AT + 9 * HOUR) for n in range(3)]
    assert "ran out" in search(logs, *failures).summary
    assert len(logs.calls) == 2 + 2 * why.MAX_CALLS
