import json
import re
from urllib.parse import urlencode

import pytest

from sluice.inspector.why import Finding
from sluice.ports import SluiceError
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.dead_letters.why import Explanation
from tests.support.console import failed_job, letter_keys, links, words
from tests.support.samples import destination_letter


@pytest.fixture
def group(stack, letters):
    return DeadLetterService.of(stack).groups()[0].id


@pytest.fixture
def keys(web, group):
    return letter_keys(web.get(f"/dead-letters/groups/{group}"))


def sent(aws):
    return [json.loads(each["body"])["order"] for each in aws.messages("orders")]


def counts(stack):
    return [each.count for each in DeadLetterService.of(stack).groups()]


def test_a_group_has_its_cause_count_trend_and_action(web, letters):
    page = web.get("/dead-letters")
    assert re.search(r"Unknown product From orders.*? 3 .*? UTC: 3 .*? Kept Archived", words(page))
    assert "No group matches" in words(web.get("/dead-letters", source="other"))
    latest = words(web.get("/dead-letters", sort="latest", source="ord*", since="1h"))
    assert latest.index("The basket is empty") < latest.index("Unknown product")


def test_a_letter_is_masked_everywhere_until_it_is_revealed(web, group, keys):
    letter = web.get("/dead-letters/letter", key=keys[0])
    assert re.search(r'"A-0".*Unknown product.*Orders.cs:line 7', words(letter))
    lists = ["/", "/dead-letters", "/dead-letters?q=A-0", f"/dead-letters/groups/{group}"]
    assert not any("buyer0@" in page.text for page in [letter, *map(web.get, lists)])
    assert "buyer0@example.com" in web.get("/dead-letters/letter", key=keys[0], reveal=1).text


def test_the_pages_of_a_group_list_each_letter_once(web, collect):
    collect(*map(failed_job, range(25)))
    [address] = [each for each in links(web.get("/dead-letters")) if "/groups/" in each]
    seen = []
    while address:
        seen += re.findall(r'"order": "A-(\d+)"', words(page := web.get(address)))
        address = next((each for each in links(page) if "after=" in each), None)
    assert seen == list(map(str, range(25)))


def test_picked_letters_are_retried_at_once_and_only_once(aws, web, keys):
    for expected in ("Retried 2 letters.", "There is nothing to retry."):
        assert expected in words(web.post("/dead-letters/retry", key=[keys[2], keys[0]]))
    assert sent(aws) == ["A-0", "A-2"]
    assert "has been retried or discarded" in words(web.get("/dead-letters/letter", key=keys[0]))


def test_a_wider_retry_waits_for_a_confirmation_that_counts_once(aws, web, collect, group):
    proposal = web.post("/dead-letters/retry", group=group)
    assert "Retry 3 letters?" in words(proposal)
    assert sent(aws) == []
    aws.sleep(60)
    collect(failed_job(5))
    for _ in range(2):
        assert "Retried 3 letters." in words(web.confirm(proposal, rate="50/s"))
    assert sent(aws) == ["A-0", "A-1", "A-2"]


def test_a_retry_can_be_limited_and_a_mistyped_target_can_be_corrected(aws, web, letters):
    proposal = web.post("/dead-letters/retry", all="1")
    assert "Could not find the queue jbos" in words(web.confirm(proposal, to="jbos"))
    changed = web.confirm(proposal, **(form := {"to": "jobs", "limit": "2", "rate": "1/s"}))
    assert "<option selected>1/s" in changed.text
    assert (aws.messages("jobs"), sent(aws)) == ([], [])
    web.confirm(changed, **form)
    assert (len(aws.messages("jobs")), sent(aws)) == (2, [])


def test_a_target_that_a_letter_chose_is_not_used_unasked(aws, web, stack, collect, calls):
    collect(("dlq", "1", destination_letter("Bad input")))
    page = web.get(f"/dead-letters/groups/{DeadLetterService.of(stack).groups()[0].id}")
    proposal = web.post("/dead-letters/retry", key=letter_keys(page))
    assert "function:resize , which is not in the stack's RetryTargetArns" in words(proposal)
    web.confirm(proposal)
    assert "Invoke" not in calls
    assert counts(stack) == [1]


def test_a_search_finds_letters_and_its_buttons_take_only_those(aws, web, letters):
    assert len(letter_keys(web.get("/dead-letters", q=" BUYER1@ "))) == 1
    assert "No letter matches" in words(web.get("/dead-letters", q="buyer7"))
    assert len(web.get("/dead-letters/export", all=1, q="buyer").text.splitlines()) == 3
    web.confirm(web.post("/dead-letters/retry", all="1", q="buyer1@"))
    assert sent(aws) == ["A-1"]


@pytest.mark.parametrize("action", ["retry", "discard"])
@pytest.mark.parametrize("form", [{}, {"group": ""}, {"group": "0000000000"}, {"key": "x"}])
def test_an_empty_or_wrong_selection_is_never_everything(web, stack, letters, action, form):
    assert "/confirm" not in web.post(f"/dead-letters/{action}", **form).text
    assert counts(stack) == [3, 1]


def test_a_discard_deletes_only_what_was_confirmed(aws, web, stack, keys):
    withdrawn = web.post("/dead-letters/discard", all="1")
    web.post(f"{withdrawn.request.path}/withdraw")
    assert web.confirm(withdrawn).status_code == 404
    proposal = web.post("/dead-letters/discard", key=keys[:2])
    assert "Discard 2 letters? This cannot be undone." in words(proposal)
    assert counts(stack) == [3, 1]
    assert "Discarded 2 letters." in words(web.confirm(proposal))
    assert counts(stack) == [1, 1]
    assert len(aws.archive()) == 2


def test_an_edit_is_checked_and_then_sent_in_place_of_the_letter(aws, web, stack, keys):
    [address] = [e for e in links(web.get("/dead-letters/letter", key=keys[1])) if "/edit" in e]
    refused = web.post(address, body='{"order": "A-1b",}')
    assert refused.status_code == 422
    assert re.search(r"no longer is.*line 1 column.*A-1b", words(refused))
    assert "Retried 1 letter." in words(web.post(address, body='{"order":\r\n "A-1b"}'))
    assert [each["body"] for each in aws.messages("orders")] == ['{"order":\n "A-1b"}']
    assert counts(stack) == [2, 1]


def test_an_edit_that_does_not_get_its_turn_is_kept_for_another_try(aws, web, stack, keys):
    def refuse(*_):
        raise SluiceError("Another command is retrying.")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(DeadLetterService, "wait_for_lease", refuse)
        address = f"/dead-letters/letter/edit?{urlencode({'key': keys[0]})}"
        proposal = web.post(address, body='{"order": "mended"}')
    assert "Another command is retrying." in words(proposal)
    web.confirm(proposal)
    assert sent(aws) == ["mended"]


def test_an_export_is_what_the_command_prints(web, group, sluice):
    exported = web.get("/dead-letters/export", group=group)
    assert exported.headers["Content-Disposition"] == "attachment; filename=test-letters.jsonl"
    assert exported.text == sluice("dlq", "export", group).stdout


def test_a_muted_group_is_marked_and_needs_no_attention(web, group):
    address = f"/dead-letters/groups/{group}"
    assert "4 dead letters will not be retried" in words(web.get("/"))
    assert "Kept Muted" in words(web.post(f"{address}/mute", back=address, **{"for": "1d"}))
    assert "1 dead letter will not be retried" in words(web.get("/"))
    assert "Muted" not in words(web.post(f"{address}/mute", back=address, **{"for": "off"}))


def test_a_sampled_queue_is_counted_and_says_how_to_see_its_letters(aws, web, collect):
    collect(("sampled", "1", "{}"))
    assert "sluice dlq peek arn:aws:sqs" in words(web.get("/dead-letters"))
    assert "1 dead letter in sampled" in words(web.get("/"))


def test_what_the_consumer_s_logs_say_is_shown(web, stack, group, monkeypatch):
    def explain(service, id_, _):
        finding = Finding("time", "Found it.", error="KeyError", at=1.0, lines=("a", "<b>"))
        return Explanation(service.find_group(id_), finding, [])

    address = f"/dead-letters/groups/{group}/logs"
    assert "The letters give their own cause" in words(web.get(address))
    monkeypatch.setattr("sluice_cli.services.dead_letters.why.explain_group", explain)
    assert "KeyError Found it. At 1970-01-01 00:00 UTC a <b>" in words(web.get(address))
