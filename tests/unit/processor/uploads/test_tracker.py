from collections import Counter

import pytest

from sluice.ports import Attribute, CallFailed, Conflict, Outgoing
from sluice.processor.uploads import accounting
from sluice.processor.uploads.tickets import TICKET
from tests.support.processor_rig import answer, undisturbed
from tests.support.rig import Intercepted, failing, killing_at
from tests.support.samples import BUCKET
from tests.support.upload_rig import BATCHES, UploadRig

KINDS = pytest.mark.parametrize(
    "settings",
    [{}, {"fifo": True}, BATCHES | {"batch_size": "3"}, BATCHES | {"fifo": True}],
    ids=["rows", "fifo", "batches", "fifo-batches"],
)


@KINDS
def test_a_report_has_the_counts_the_causes_and_one_summary(settings):
    rig = UploadRig(bad=[3, 44], **settings)
    event = rig.give("a", 50)
    rig.later(0.5, lambda: rig.send(event, group=rig.group))
    rig.later(3600, lambda: rig.send(event, group=rig.group))
    rig.play()
    rig.clock.sleep(3600)
    rig.play()
    assert sorted(rig.sent("a")) == list(range(50))
    assert rig.counts("a") == ("finished", 48, 2, 0, 0)
    report = rig.report()
    assert [(each.rows, each.row) for each in report.causes.values()] == [(2, 5)]
    assert [(at, each.row) for at, each in rig.reports.results(report)] == [(3, 5), (44, 46)]
    [(subject, text, _)] = rig.topic.published
    assert subject == "[test] a has finished, and 2 of its 50 rows failed"
    assert "2 like row 5: HTTP" in text
    assert f"sluice upload rejects {rig.report().short_id} -o rejects.csv --stack test" in text


@KINDS
@pytest.mark.parametrize("after", [False, True])
def test_a_kill_at_any_call_leaves_the_counts_exact(settings, after):
    def play(number):
        rig, killer = UploadRig(bad=[1], **settings), killing_at(number, after=after)
        # The killer counts the calls of all invocations, until one of them has been killed.
        rig.around = lambda: killer if rig.kills == 1 else undisturbed
        rig.give("a", 5)
        rig.give("b", 2)
        rig.play(instances=1)
        return rig

    for number in range(1, 1000):
        rig = play(number)
        assert rig.counts("a") == ("finished", 4, 1, 0, 0), number
        assert rig.counts("b") == ("finished", 1, 1, 0, 0), number
        assert set(rig.sent("a")) == set(range(5))
        assert len(set(rig.subjects)) == 2
        assert not rig.queue.messages
        assert list(rig.reports.open()) == []
        if not rig.kills:
            break
    assert number > 30


@KINDS
@pytest.mark.parametrize("name", ["commit", "send_many", "get", "scan", "put_many", "publish"])
def test_an_hour_of_errors_from_aws_loses_nothing(settings, name):
    rig = UploadRig(bad=[70], rate="5/s", **settings)
    rig.give("a", 200)
    start = rig.clock.now + (name != "put_many")

    def around(called, call):
        is_down = start <= rig.clock.now < start + 3600
        return failing(name)(called, call) if is_down else call()

    rig.around = lambda: around
    rig.play()
    assert Counter(rig.sent("a")) == Counter(range(200))
    assert rig.counts("a") == ("finished", 199, 1, 0, 0)
    assert "[test] a has finished, and 1 of its 200 rows failed" in rig.subjects


@KINDS
@pytest.mark.parametrize(
    ("name", "error"), [("commit", CallFailed), ("commit", Conflict), ("send_many", CallFailed)]
)
def test_a_lost_reply_from_aws_counts_no_row_twice(settings, name, error):
    rig = UploadRig(bad=[7], **settings)

    def around(called, call):
        result = call()
        if called == name and rig.random.random() < 0.3:
            raise error("The reply was lost")
        return result

    rig.around = lambda: around
    rig.give("a", 100)
    rig.play()
    assert Counter(rig.sent("a")) == Counter(range(100))
    assert rig.counts("a") == ("finished", 99, 1, 0, 0)


@KINDS
def test_a_retried_letter_moves_from_failed_to_delivered(settings):
    rig = UploadRig(bad=[3, 4, 5], **settings)
    rig.give("a", 20)
    rig.play()
    rig.clock.sleep(20 * 86400)
    rig.bad.remove(3)
    first, second, third = rig.letters
    rig.retry(first)
    rig.retry(first)
    rig.retry(second, {"name": "a", "n": "104"})
    rig.retry(third)
    rig.play()
    assert rig.counts("a") == ("finished", 19, 1, 0, 0)
    assert [at for at, _ in rig.reports.results(rig.report())] == [5]
    assert [each.rows for each in rig.report().causes.values()] == [1]
    assert len(rig.subjects) == 1


def test_a_repaired_unreadable_row_is_delivered_and_counted():
    rig = UploadRig()
    rig.send(rig.upload("a", b"name,n\na,0\na,1,extra\na,2\n"))
    rig.play()
    assert rig.counts("a") == ("finished", 2, 1, 0, 0)
    rig.retry(rig.letters[0], {"name": "a", "n": "1"})
    rig.play()
    assert rig.counts("a") == ("finished", 3, 0, 0, 0)


@pytest.mark.parametrize("settings", [{}, BATCHES])
def test_a_repeated_key_counts_as_delivered_and_a_dropped_change_as_failed(settings):
    rig = UploadRig(idempotency_key="n", send_changed="false", **settings)
    rig.give("a", 2)
    rig.play()
    rig.send(rig.upload("b", b"name,n\na,0\nchanged,1\na,2\n"))
    rig.play()
    assert rig.counts("b") == ("finished", 2, 1, 0, 0)
    assert rig.report("b").repeated == 1
    [_, (_, changed)] = rig.reports.results(rig.report("b"))
    assert (changed.row, changed.cause) == (3, accounting.CHANGED_NOT_SENT)
    assert any(f"row 3 of s3://{BUCKET}/b" in text for _, text, _ in rig.topic.published)


def test_a_whole_bundle_of_failures_is_stored_in_writes_that_dynamodb_allows():
    rig = UploadRig(bad=range(900), **BATCHES | {"batch_size": "1000"})
    rig.give("a", 1000)
    rig.play()
    assert rig.counts("a") == ("finished", 100, 900, 0, 0)
    assert len(list(rig.reports.results(rig.report()))) == 900


def test_many_kinds_of_failure_keep_the_report_small():
    rig = UploadRig()
    rig.api.answer = lambda call: answer(422, "wrong " + "field, " * int(call.data["n"]))
    rig.give("a", 30)
    rig.play()
    assert rig.report().failed == 30
    assert len(rig.report().causes) == accounting.MAX_CAUSES


def test_a_summary_masks_causes_and_quotes_the_key():
    rig = UploadRig()
    rig.api.answer = lambda call: answer(422, "someone@example.com is taken")
    rig.send(rig.upload("$(x) y\n.csv", b"name,n\na,0\n"))
    rig.play()
    [(_, text, _)] = rig.topic.published
    assert "someone@" not in text
    assert "$(x) y\\n.csv has finished" in text
    assert f"sluice upload show {rig.report().short_id} --stack test" in text


def test_a_file_that_is_sent_whole_is_one_row():
    rig = UploadRig(payload="bytes")
    rig.api.script(422)
    rig.give("a", 9)
    rig.play()
    assert rig.counts("a") == ("finished", 0, 1, 0, 0)
    rig.retry(rig.letters[0])
    rig.play()
    assert rig.counts("a") == ("finished", 1, 0, 0, 0)
    assert rig.subjects == []


@pytest.mark.parametrize("text", ["{", '{"v": 1}', "[]"])
def test_a_job_with_a_damaged_ticket_is_still_sent(text):
    rig = UploadRig()
    rig.queue.send_many([Outgoing('{"name": "a", "n": 1}', {TICKET: Attribute("String", text)})])
    rig.play()
    assert rig.sent("a") == [1]


def test_a_letter_is_still_sent_once_its_report_is_gone():
    rig = UploadRig(bad=[0])
    rig.give("a", 1)
    rig.play()
    rig.upload_table.items.clear()
    rig.bad.clear()
    rig.retry(rig.letters[0])
    rig.play()
    assert len(rig.delivered) == 1
    assert rig.upload_table.items == {}


def test_a_single_job_never_touches_the_upload_table():
    rig = UploadRig()
    rig.upload_table = Intercepted(rig.upload_table, lambda name, call: pytest.fail(name))
    rig.give_job()
    rig.play()
    assert rig.sent("job") == [-1]


@pytest.mark.parametrize("fifo", [False, True])
def test_a_summary_that_cannot_be_published_holds_up_no_row_and_is_sent_later(fifo):
    rig = UploadRig(bad=[35], fifo=fifo)
    rig.around = lambda: failing("publish")
    rig.give("a", 40)
    rig.give("b", 30)
    rig.play(6 * 3600)
    assert rig.counts("b") == ("finished", 30, 0, 0, 0)
    assert len(rig.api.calls) == 70
    assert len(rig.queue.messages) < 3
    rig.around = lambda: undisturbed
    rig.play()
    assert rig.subjects == ["[test] a has finished, and 1 of its 40 rows failed"]
    assert rig.queue.redriven == []
