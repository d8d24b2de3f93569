import json

import pytest

from sluice import Response
from sluice.jobs.job import MAX_ANSWER_BYTES
from sluice.letters import ROW
from sluice.ports import Attribute, Outgoing
from sluice.processor import control, status
from sluice.processor.batches import bundles
from tests.support.batch_rig import BatchRig, records
from tests.support.processor_rig import TIMED_OUT, answer, undisturbed
from tests.support.rig import failing

SOURCES = pytest.mark.parametrize("source", ["rows", "messages"])
ORDERS = pytest.mark.parametrize("fifo", [False, True], ids=["standard", "fifo"])


def answering(rig, *answers, stores=False):
    """Gives these answers first. With `stores`, the API acts on those requests all the same."""
    remaining = iter(answers)

    def respond(call):
        scripted = next(remaining, None)
        real = rig.vendor(call) if stores or not scripted else None
        return scripted or real

    rig.api.answer = respond
    return rig


def keys(rig):
    return [call.headers["Idempotency-Key"] for call in rig.api.calls]


@SOURCES
@ORDERS
def test_each_item_has_its_own_outcome(source, fifo):
    rig = BatchRig(fifo=fifo).give(records(20, bad=[3, 4], flaky=[5]), source).finish()
    assert sorted(rig.batches)[:2] == [list(range(10)), [5]]
    assert sorted(rig.vendor.ids) == [n for n in range(20) if n not in (3, 4)]
    details = {id_: cause["detail"] for id_, cause in rig.rejected.items()}
    assert details == {3: "HTTP 207: 3 is bad", 4: "HTTP 207: 4 is bad"}
    assert sum(count for name, count in rig.metrics if name == "Delivered") == 18


@SOURCES
def test_on_fifo_an_item_is_retried_before_the_next_batch(source):
    rig = BatchRig(fifo=True).give(records(25, flaky=[2, 13]), source).finish()
    firsts = [batch[0] for batch in rig.batches]
    assert firsts == sorted(firsts)


def test_a_batch_whose_items_all_fail_is_retried_under_a_new_key():
    rig = BatchRig().give(records(3, flaky=[0, 1, 2])).finish()
    assert rig.vendor.ids == [0, 1, 2]


def test_an_item_that_keeps_failing_spends_its_attempts():
    rig = BatchRig(max_attempts="3").give(records(4, locked=[1])).finish()
    assert rig.batches == [[0, 1, 2, 3], [1], [1]]
    assert rig.rejected[1]["attempts"] == 3
    assert rig.rejected[1]["transient"]


def test_a_rejected_row_can_be_retried_from_its_letter():
    rig = BatchRig(max_attempts="1").give(records(4, flaky=[2])).finish()
    assert json.loads(rig.letters[0].attributes[ROW].value)["row"] == 3
    rig.queue.send_many(rig.letters * 2)
    assert rig.finish().vendor.ids == [0, 1, 3, 2]


@SOURCES
@ORDERS
def test_a_refused_batch_is_halved_until_the_bad_items_are_alone(source, fifo):
    rig = BatchRig(fifo=fifo).give(records(10, invalid=[0, 7]), source).finish()
    assert rig.vendor.ids == [1, 2, 3, 4, 5, 6, 8, 9]
    assert "7 is invalid" in rig.rejected[7]["detail"]
    assert rig.rejected[0]["attempts"] == 1
    assert len(set(keys(rig))) == len(rig.api.calls)


@pytest.mark.parametrize("bad", [0, 49, 99])
def test_one_bad_row_in_a_hundred_costs_at_most_fourteen_more_calls(bad):
    rig = BatchRig(batch_size="100").give(records(100, invalid=[bad])).finish()
    assert len(rig.api.calls) <= 15
    assert list(rig.rejected) == [bad]


def test_halving_goes_on_across_invocations_at_a_slow_rate():
    rig = BatchRig(rate="1/2m").give(records(10, invalid=[4])).finish()
    assert rig.vendor.ids == [0, 1, 2, 3, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("count", [10, 50])
@pytest.mark.parametrize("poison", [0, 6])
def test_a_record_that_draws_a_500_is_found_without_a_page(count, poison):
    rig = BatchRig().give(records(count, poison=[count - 10 + poison])).finish()
    assert list(rig.rejected) == [count - 10 + poison]
    assert len(rig.vendor.ids) == count - 1
    assert rig.subjects == [f"[test] records.jsonl has finished, and 1 of its {count} rows failed"]


def test_on_fifo_a_record_that_draws_a_500_is_found_if_an_earlier_one_succeeds():
    rig = BatchRig(fifo=True).give(records(10, poison=[6])).finish()
    assert rig.vendor.ids == [0, 1, 2, 3, 4, 5, 7, 8, 9]


@pytest.mark.parametrize("poison", [0, 1, 4])
def test_a_record_that_draws_a_500_holds_up_no_other_fifo_group(poison):
    rig = BatchRig(fifo=True)
    for each in records(9, poison=[poison]):
        rig.send(each, group=f"customer-{int(each['id']) % 3}")
    rig.play(4 * 3600)
    for group in range(3):
        expected = [n for n in range(group, 9, 3) if n != poison]
        assert [n for n in rig.vendor.ids if n % 3 == group] == expected


def test_an_item_keeps_its_attempts_after_its_batch_has_spent_them():
    rig = BatchRig().give(records(50, poison=[40], flaky=[47])).finish()
    assert list(rig.rejected) == [40]


@ORDERS
def test_halving_does_not_look_like_a_wrong_key(fifo):
    rig = BatchRig(fifo=fifo, batch_size="100").give(records(100, invalid=range(20)))
    rig.api.answer = lambda call: 422 if b"invalid" in call.body else rig.vendor(call)
    rig.play(60)
    assert rig.vendor.ids == list(range(20, 100))


def test_letters_that_are_gathered_again_do_not_get_the_earlier_answer():
    rig = BatchRig(max_attempts="1").give(records(3, flaky=[0, 1, 2]), "messages").finish()
    rig.queue.send_many(rig.letters)
    assert rig.finish().vendor.ids == [0, 1, 2]


def test_on_fifo_skip_dead_letters_only_a_first_record_that_draws_a_500():
    rig = BatchRig(fifo=True).give(records(10, poison=[0]))
    rig.play(4 * 3600)
    assert rig.vendor.ids == []
    control.skip(rig.store, status.read(rig.store, rig.clock.now).blocking_job.message_id)
    assert rig.finish().vendor.ids == list(range(1, 10))
    assert rig.rejected[0]["code"] == "skipped"


@SOURCES
@ORDERS
@pytest.mark.parametrize("failure", [401, 403, 500, 503, TIMED_OUT])
def test_an_outage_dead_letters_nothing_though_the_queue_holds_one_batch(source, fifo, failure):
    rig = BatchRig(fifo=fifo).give(records(10), source)
    rig.api.answer = lambda call: failure
    rig.play(6 * 3600)
    assert len(rig.subjects) == 1
    rig.api.answer = rig.vendor
    assert sorted(rig.finish().vendor.ids) == list(range(10))
    assert rig.letters == []


@SOURCES
@pytest.mark.parametrize("key", [{}, {"idempotency_key": "id"}])
@pytest.mark.parametrize("then", [[], [503], [429] * 3, [403] * 8])
def test_a_lost_answer_is_followed_by_the_same_batch_under_the_same_key(source, key, then):
    rig = answering(BatchRig(**key), TIMED_OUT, *then, stores=True).give(records(7), source)
    assert rig.finish().vendor.ids == list(range(7))
    assert len(set(keys(rig))) == 1


@pytest.mark.parametrize("then", [[404], [410], [500] * 20])
def test_an_unanswered_batch_is_never_sent_under_another_key(then):
    rig = BatchRig().give(records(1)).finish()
    rig.api.calls.clear()
    script = iter([TIMED_OUT, *then])
    rig.api.answer = lambda call: next(script) if len(call.data) > 1 else 200
    rig.give(records(5)).play(2)
    rig.give(records(1), "messages").finish()
    assert len({call.headers["Idempotency-Key"] for call in rig.api.calls if call.data[1:]}) == 1
    assert sorted(rig.rejected) == [0, 1, 2, 3, 4]
    assert "may have acted" in rig.rejected[0]["detail"]
    assert not rig.rejected[0]["transient"]


def test_an_unanswered_batch_is_halved_if_its_repeat_is_refused_for_its_content():
    rig = answering(BatchRig(), TIMED_OUT, stores=True).give(records(4, invalid=[2])).finish()
    assert rig.vendor.ids == [0, 1, 3]


def test_a_gathered_batch_is_repeated_whole_by_whichever_message_returns_first():
    rig = answering(BatchRig(), TIMED_OUT, stores=True).give(records(5), "messages")
    rig.invoke()
    late = list(rig.queue.messages.values())[:4]
    rig.queue.set_visibility({f"{each.id}/1": 600 * n for n, each in enumerate(late, 1)})
    rig.give([{"id": "5", "kind": "good"}], "messages")
    assert rig.finish().batches == [[0, 1, 2, 3, 4], [5], [0, 1, 2, 3, 4]]
    assert rig.vendor.ids == list(range(6))
    assert "good" not in "".join(item.text for item in rig.store.items.values())


def test_a_record_in_an_unanswered_call_is_not_sent_by_another_message():
    rig = answering(BatchRig(idempotency_key="id", retry_delay="10m"), TIMED_OUT, stores=True)
    rig.give(records(4)).play(60)
    assert rig.give(records(6), "messages").finish().vendor.ids == list(range(6))


def test_records_that_were_refused_with_their_batch_are_free_after_a_purge():
    rig = answering(BatchRig(idempotency_key="id"), 401).give(records(4))
    rig.play(2)
    rig.queue.messages.clear()
    rig.give(records(4)).play(60)
    assert rig.vendor.ids == [0, 1, 2, 3]


def test_a_batch_that_timed_out_is_split_once_batch_size_is_lowered():
    rig = answering(BatchRig(), TIMED_OUT).give(records(10))
    rig.play(2)
    rig.parameters.texts["batch_size"] = "4"
    assert list(map(len, rig.finish().batches)) == [10, 4, 4, 2]


def test_a_bundle_is_sent_row_by_row_once_batches_are_switched_off():
    rig = BatchRig().give(records(3))
    rig.invoke()
    del rig.parameters.texts["batch_size"], rig.parameters.texts["item_errors"]
    assert rig.finish().delivered == records(3)
    assert [call.headers["X-Sluice-Row"] for call in rig.api.calls] == ["1", "2", "3"]


@SOURCES
@pytest.mark.parametrize("failure", [TIMED_OUT, 502])
def test_without_retry_on_timeout_a_lost_batch_is_dead_lettered_and_not_halved(source, failure):
    rig = answering(BatchRig(retry_on_timeout="false"), failure).give(records(4), source).finish()
    assert len(rig.api.calls) == 1
    assert sorted(rig.rejected) == [0, 1, 2, 3]
    rig.queue.send_many(rig.letters)
    assert rig.finish().vendor.ids == [0, 1, 2, 3]


def test_without_retry_on_timeout_a_repeat_of_a_lost_record_is_not_sent():
    rig = answering(BatchRig(retry_on_timeout="false", idempotency_key="id"), TIMED_OUT)
    rig.give(records(2)).finish().give(records(3)).finish()
    assert rig.batches == [[0, 1], [2]]


def test_a_key_is_delivered_once_across_files_batches_and_single_jobs():
    rig = BatchRig(idempotency_key="id", batch_size="1", item_errors="none")
    rig.api.answer = lambda call: rig.vendor(call) and 200
    rig.give(records(2), "messages").finish()
    rig.parameters.texts["batch_size"] = "10"
    rig.give(records(5) * 2).give(records(7), "messages").finish()
    assert sorted(rig.vendor.ids) == list(range(7))


@ORDERS
@SOURCES
def test_a_changed_record_never_shares_a_call_with_its_earlier_form(source, fifo):
    changes = [{"id": id_, "kind": "good", "n": n} for id_, n in ["1a", "2a", "1b", "3a", "1a"]]
    rig = BatchRig(idempotency_key="id", send_changed="true", fifo=fifo).give(changes, source)
    assert [each["n"] for each in rig.finish().vendor.stored if each["id"] == "1"] == list("aba")
    assert rig.batches == ([[1, 2], [1, 3], [1]] if fifo else [[1, 2, 3], [1], [1]])


def test_a_changed_record_is_counted_if_it_is_not_sent():
    rig = (
        BatchRig(idempotency_key="id").give(records(3)).finish().give(records(3, new=[1])).finish()
    )
    assert len(rig.api.calls) == 1
    assert ("ChangedNotSent", 1) in rig.metrics


def test_one_item_key_is_never_in_a_call_twice():
    rig = BatchRig(item_key="id").give(records(3) * 2).finish()
    assert rig.batches == [[0, 1, 2], [0, 1, 2]]


def test_items_share_a_call_only_if_they_share_a_url():
    rig = BatchRig(url="https://api.example/{kind}").give(records(5, other=[1, 3])).finish()
    assert rig.batches == [[0, 2, 4], [1, 3]]
    assert rig.api.calls[1].url == "https://api.example/other"


@SOURCES
def test_a_record_that_cannot_be_mapped_fails_alone(source):
    found = [each | {"price": "n/a" if each["id"] == "1" else "2"} for each in records(3)]
    rig = BatchRig(body='{"id": id, "kind": kind, "price": $number(price)}').give(found, source)
    assert rig.finish().batches == [[0, 2]]
    assert "price" in rig.rejected[1]["detail"]


def test_a_call_costs_no_more_than_the_budget():
    rig = BatchRig(cost="40", cost_rate="100/min").give(records(5)).finish()
    assert list(map(len, rig.batches)) == [2, 2, 1]


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (answer(200, {"total": 2}), "gives 2, and 3 items were sent"),
        (answer(200, {}), "`item_count` gives nothing"),
        (answer(200, {"total": 3, "failed": [{"at": 3}]}), "the index 3, of 3"),
        (answer(200, {"total": 3, "failed": [{"why": "x"}]}), "no `index` or `key`"),
        (Response(200, {}, b" " * MAX_ANSWER_BYTES, is_whole=False), "Lower `batch_size`"),
    ],
)
def test_nothing_counts_as_delivered_if_the_answer_does_not_fit(response, words):
    rig = answering(BatchRig(item_count="body.total"), response).give(records(3)).finish()
    assert len(rig.api.calls) == 1
    assert sorted(rig.rejected) == [0, 1, 2]
    assert words in rig.rejected[2]["detail"]


def test_answers_that_never_fit_stop_deliveries():
    rig = BatchRig(item_count="body.other").give(records(1000))
    rig.play(600)
    assert len(rig.subjects) == 1
    assert len(rig.api.calls) < 25


def test_an_answer_that_breaks_off_is_asked_for_again():
    cut = Response(207, {}, b'{"failed": [', is_whole=False)
    rig = answering(BatchRig(), cut, stores=True).give(records(3, bad=[1])).finish()
    assert rig.vendor.ids == [0, 2]
    assert list(rig.rejected) == [1]


@pytest.mark.parametrize("status", [200, 207])
@pytest.mark.parametrize("headers", [{}, {"x-ratelimit-remaining": "0"}])
@pytest.mark.parametrize("item_errors", ["none", "body.misspelt"])
@pytest.mark.parametrize(
    "body",
    [
        '{"errors" : [{"index": 1, "message": "Invalid"}]}',
        '{"errors": [{"index": 1, "message": "Locked, try again later"}]}',
        '{"errors": {"1": "Rate limit exceeded for this contact"}}',
        '{"errors": 1}',
        '{"success": false, "summary": {"imported": 2}}',
        '{"failed": [{"at": 1}]}',
        '{"data": {"imported": 2, "failed": 1}}',
        '{"successCount": 2, "failCount": 1}',
        '{"success": false, "error": "Some rows failed", "validCount": 2}',
        '{"status": "error", "imported": "2", "skipped": "1"}',
        '{"created": 2, "errors": [{"index": 1, "extensions": {"code": "THROTTLED"}}]}',
        '{"errors": ["Row 2: rate limit exceeded"]}',
        '{"stored": 2, "rejected_count": 1}',
        '[{"ok": true}, {"ok": false}, {"ok": true}]',
    ],
)
def test_errors_that_no_setting_assigns_to_items_dead_letter_the_batch(
    status, headers, item_errors, body
):
    partly = Response(status, headers, body.encode())
    rig = answering(BatchRig(item_errors=item_errors), partly).give(records(3)).finish()
    assert len(rig.api.calls) == 1
    assert sorted(rig.rejected) == [0, 1, 2]
    assert "`item_errors`" in rig.rejected[0]["detail"]


@pytest.mark.parametrize(
    "body", [{"failed": [], "stored": 3}, {"errors": 0, "failed": {"total": 0, "href": "/f"}}, ""]
)
def test_an_answer_with_no_errors_delivers_the_batch(body):
    rig = answering(BatchRig(item_errors="none"), answer(200, body)).give(records(3)).finish()
    assert (len(rig.api.calls), rig.letters) == (1, [])


@pytest.mark.parametrize(("fail_if", "letters"), [("none", 3), ("false", 0)])
def test_errors_that_item_errors_leaves_out_are_ignored_only_with_fail_if(fail_if, letters):
    known = answer(200, {"total": 3, "errors": ["Already a member"]})
    rig = answering(BatchRig(item_count="body.total", fail_if=fail_if), known).give(records(3))
    assert (len(rig.finish().api.calls), len(rig.letters)) == (1, letters)


@pytest.mark.parametrize("settings", [{}, {"item_errors": "none"}])
@pytest.mark.parametrize(
    "body",
    [
        {"ok": False, "error": "ratelimited", "retry_after": 3, "limit": 100},
        {"success": False, "errors": [{"code": "606", "message": "Max rate limit '100' exceeded"}]},
        {"success": False, "errors": [{"code": "602", "message": "Access token expired"}]},
        {"errcode": 45009, "errmsg": "Rate limit exceeded"},
        {"errors": [{"message": "Throttled", "extensions": {"code": "THROTTLED"}}]},
    ],
)
def test_a_throttle_of_the_whole_call_inside_a_2xx_is_waited_out(settings, body):
    rig = answering(BatchRig(**settings), answer(200, body)).give(records(3)).finish()
    assert (rig.vendor.ids, rig.letters) == ([0, 1, 2], [])


@pytest.mark.parametrize("settings", [{}, {"item_errors": "none"}])
def test_a_batch_that_a_2xx_refuses_whole_is_halved(settings):
    rig = BatchRig(**settings).give(records(4, bad=[3]))
    rig.api.answer = lambda call: answer(200, {"ok": b"bad" not in call.body})
    assert list(rig.finish().rejected) == [3]


@pytest.mark.parametrize("settings", [{}, {"item_errors": "none"}])
def test_a_207_is_not_halved_even_if_fail_if_is_true(settings):
    rig = BatchRig(fail_if="$count(body.failed) > 0", **settings).give(records(4, bad=[3]))
    assert rig.finish().vendor.ids == [0, 1, 2]
    assert sorted(rig.rejected) == [0, 1, 2, 3]
    assert "`item_errors`" in rig.rejected[0]["detail"]


def test_an_items_cause_holds_no_secret():
    echo = answer(207, {"failed": [{"at": 0, "why": "No such thing as hunter2hunter2"}]})
    rig = answering(BatchRig(auth="bearer hunter2hunter2"), echo).give(records(2)).finish()
    assert "hunter2" not in rig.rejected[0]["detail"]


def test_a_thousand_long_causes_fit_in_the_table():
    failed = [{"at": at, "why": "ошибка " * 60} for at in range(1000)]
    rig = BatchRig(batch_size="1000", idempotency_key="long")
    body = json.dumps({"failed": failed}, ensure_ascii=False)
    answering(rig, answer(207, body)).give(
        [r | {"long": r["id"].rjust(200, "x")} for r in records(1000)]
    )
    assert len(rig.finish().rejected) == 1000
    assert [name for name, _ in rig.metrics if name == "Faults"] == []


def test_accepted_items_are_not_sent_again_while_letters_cannot_be_sent():
    rig = BatchRig(knows_keys=False).give(records(4, bad=[1]))
    rig.around = lambda: failing("send")
    rig.play(600)
    rig.around = lambda: undisturbed
    assert rig.finish().vendor.ids == [0, 2, 3]
    assert len(rig.letters) == 1


def test_an_expiring_bundle_leaves_a_letter_for_each_unfinished_record():
    rig = BatchRig().give(records(5, locked=[1, 3]))
    rig.play(2)
    rig.parameters.texts["paused"] = "true"
    assert sorted(rig.finish().rejected) == [1, 3]
    assert rig.rejected[1]["code"] == "expired"


def test_a_bundle_that_is_queued_twice_is_sent_once():
    rig = BatchRig(knows_keys=False).give(records(5, bad=[1]))
    rig.invoke()
    rig.queue.send_many([rig.queue.history[-1].sent])
    assert rig.finish().vendor.ids == [0, 2, 3, 4]
    assert len(rig.letters) == 1


@pytest.mark.parametrize("body", ["1\t{broken\n", "no number\n"])
def test_a_damaged_bundle_is_dead_lettered_whole(body):
    rig = BatchRig()
    rig.queue.send_many([Outgoing(body, bundles.attributes_of(bundles.Origin("key")))])
    assert rig.finish().causes[0]["code"] == "unreadable"
    assert rig.letters[0].body == body


def test_a_gathered_messages_letter_keeps_its_attributes():
    rig = BatchRig()
    rig.send(*records(3, bad=[2]), attributes={"tenant": Attribute("String", "a")})
    assert rig.finish().letters[0].attributes["tenant"].value == "a"


def test_a_message_too_large_to_store_is_sent_alone():
    found = records(3)
    found[1]["text"] = "x" * 400_000
    assert BatchRig().give(found, "messages").finish().batches == [[0, 2], [1]]
    assert BatchRig(fifo=True).give(found, "messages").finish().batches == [[0], [1], [2]]


def test_fifo_groups_share_a_batch():
    rig = BatchRig(fifo=True)
    for each in records(6):
        rig.send(each, group=f"customer-{each['id']}")
    assert rig.finish().batches == [list(range(6))]


def test_an_uploads_bytes_are_not_posted_to_a_batch_api():
    rig = BatchRig(payload="bytes").give(records(2)).finish()
    assert rig.api.calls == []
    assert "Set `payload` to rows" in rig.causes[0]["detail"]
