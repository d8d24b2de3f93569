"""`sluice dlq search`, and the filters of `retry`, `export` and `discard`."""

import json
from contextlib import suppress

import pytest

from sluice.letters import Cause, DeadLetters
from sluice.ports import Attribute, Item, Message, SluiceError, Upload
from sluice.processor.payload import RowOrigin
from sluice.processor.uploads.tickets import Ticket
from tests.support.inspector_rig import InspectorRig
from tests.support.letter_samples import celery, with_trace
from tests.support.rig import Killed, killing_at
from tests.support.samples import destination_letter, texts

UPLOAD_ID, FIRST_ID = "e6c9ab53782f59f0c49451487556a635", "c6538ee2-e943-4c19-a3ed-4a0c8026d260"


@pytest.fixture
def rig():
    """Its letters are a minute apart, from 08:01 on 15 January 2027."""
    rig = InspectorRig()
    for send in [
        lambda: rig.redrive(json.dumps({"order": "ORD-17", "city": "Zürich", "token": "hunter2"})),
        lambda: rig.redrive(
            "ORD-170", texts(tenant="acme") | {"b": Attribute("Binary", b"\xffraw")}
        ),
        lambda: rig.fail("Cannot ship ORD-17", payload="1"),
        lambda: rig.redrive(celery("mail.send", "ORD-18")),
        lambda: rig.dlq.put(with_trace("'sku'", "tax.py")),
    ]:
        rig.clock.sleep(60)
        send()
    rig.round()
    return rig


def minutes(found):
    return sorted(int(each["sent_at"][14:16]) for each in json.loads(found))


@pytest.mark.parametrize("has_filters", [True, False])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["ord-17"], [1, 2, 3]),
        (["ORD-17", "--word"], [1, 3]),
        (["ORD-17", "--source", "res*"], [3]),
        (["ORD-17", "--source", "dlq"], [1, 2, 3]),
        (["ORD", "--since", "2027-01-15T08:02", "--until", "2027-01-15 08:03 UTC"], [2, 3]),
        (["ZÜRICH"], [1]),
        (["tenant=acme"], [2]),
        (["raw"], [2]),
        (["ORD-18"], [4]),
        (["KeyError: 'sku'"], [5]),
        (["tax.py"], [5]),
        (["dlq-3"], [4]),
        (["dlq-"], []),
        (["nowhere"], []),
    ],
)
def test_bodies_attributes_and_causes_are_searched(dlq, rig, arguments, expected, has_filters):
    for key, item in rig.index.items.items():
        if not has_filters:  # As an earlier release stored them.
            rig.index.items[key] = Item(item.text.replace("search_filter", "x"), item.version)
    assert minutes(dlq(rig, "search", *arguments, "--json")) == expected


@pytest.fixture
def failed_row():
    """Row 17 of a file, as the processor dead-letters it."""
    rig, upload = InspectorRig(), Upload("inbox-42", "in/März.csv", "v7")
    attributes = texts(tenant="acme") | RowOrigin(UPLOAD_ID, upload, 17).as_attributes()
    attributes |= Ticket(f"546c6941202cc310|{UPLOAD_ID}", (15,), row=17).as_attributes()
    job = Message(FIRST_ID, "", '{"id": "B-200"}', rig.clock.now, attributes, group="shop-west")
    cause = Cause("http-422", "HTTP 422: Blocked", status=422)
    DeadLetters(rig.dlq, None, "processor").send(job, rig.source, cause, rig.clock.now)
    rig.round()
    return rig


@pytest.mark.parametrize("options", [[], ["--word"]])
@pytest.mark.parametrize(
    "text", ["17", "1", "a3", "c9", "inbox", "v7", "attempts", "transient", "row", "false"]
)
def test_what_sluice_adds_to_a_letter_does_not_make_it_match(dlq, failed_row, text, options):
    assert json.loads(dlq(failed_row, "search", text, *options, "--json")) == []
    dlq(failed_row, "discard", "--match", text, *options, "--yes")
    assert failed_row.counts == [1]


@pytest.mark.parametrize(
    "text", ["b-200", "blocked", "acme", "märz", "shop-west", UPLOAD_ID, UPLOAD_ID[:10], FIRST_ID]
)
def test_a_row_is_found_by_its_content_file_message_group_and_ids(dlq, failed_row, text):
    assert len(json.loads(dlq(failed_row, "search", text, "--word", "--json"))) == 1


def test_json_within_json_and_the_cause_of_a_later_rule_are_found(dlq):
    rig, error = InspectorRig(), {"type": "CardError", "message": "declined"}
    rig.redrive(json.dumps({"error": error, "body": json.dumps({"city": "Zürich"})}))
    rig.round()
    rig.parameters.texts["rules"] = "read error=error"
    for text in ("zürich", "CardError: declined"):
        assert len(minutes(dlq(rig, "search", text, "--json"))) == 1


def test_a_search_shows_no_secret_and_neither_does_the_index(dlq, rig):
    shown = dlq(rig, "search", "hunter2")
    assert "ORD-17" in shown
    assert "hunter2" not in shown + str(rig.index.items)


def test_a_search_reads_few_of_the_letters_and_stops_at_its_limit(dlq):
    def counting(name, call):
        calls.append(name)
        return call()

    rig, calls = InspectorRig(), []
    for number in range(600):
        rig.redrive(f"ORD-{100_000 + number}")
    rig.round()
    assert len(minutes(dlq(rig, "search", "ORD-100377", "--json", around=counting))) == 1
    assert calls.count("get") < 10
    assert len(minutes(dlq(rig, "search", "ORD", "--json"))) == 600
    assert len(minutes(dlq(rig, "search", "ORD", "--json", "--limit", "5"))) == 5


def test_export_takes_every_group_in_order_or_the_matches(dlq, rig):
    lines = [json.loads(line) for line in dlq(rig, "export", "--all").splitlines()]
    assert [lines[1]["body"], lines[2]["body"], len(lines)] == ["ORD-170", "1", 5]
    assert "tax.py" in lines[4]["trace"]
    assert len(dlq(rig, "export", "--match", "ord-17").splitlines()) == 3
    assert len(dlq(rig, "export", lines[2]["group"], "--match", "ord-17").splitlines()) == 1


def test_retry_sends_only_the_matches_and_a_limit_counts_across_groups(dlq, rig, tmp_path):
    assert dlq(rig, "retry", "--match", "ORD-17", "--dry-run") == "Would retry 3 letters.\n"
    (path := tmp_path / "all.jsonl").write_text(dlq(rig, "export", "--all"))
    assert dlq(rig, "retry", "--match", "ORD-17", "--word", "--limit", "1") == "Retried 1 letter.\n"
    assert "Zürich" in json.loads(rig.returned[0].body)["city"]
    options = "--from", str(path), "--match", "ORD", "--limit", "2", "--json"
    assert json.loads(dlq(rig, "retry", *options)) == {"selected": 2, "retried": 2}
    assert (rig.returned[1].body, rig.invoked[0][1], sum(rig.counts)) == ("ORD-170", "1", 2)


def test_discard_asks_and_then_deletes_only_the_matches(dlq, rig):
    with pytest.raises(SluiceError, match="Nothing was discarded"):
        dlq(rig, "discard", "--match", "ORD-17", input="n\n")
    assert dlq(rig, "discard", "--match", "ORD-17", input="y\n") == "Discarded 3 letters.\n"
    assert minutes(dlq(rig, "search", "ORD-1", "--json")) == [4]
    assert len(rig.archive.objects) == 2


def test_a_discard_of_matches_can_be_run_again_after_a_kill_at_any_call(dlq):
    for number in range(1, 16):
        rig = InspectorRig()
        for body in ("drop this", "keep this"):
            rig.redrive(body)
        rig.round()
        with suppress(Killed):
            dlq(rig, "discard", "--match", "drop", "-y", around=killing_at(number, after=True))
        dlq(rig, "discard", "--match", "drop", "-y")
        assert (rig.counts, len(rig.archive.objects)) == ([1], 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["discard", "--yes"],
        ["discard", "--yes", "--match", " "],
        ["discard", "--yes", "", "--match", "ORD"],
        ["retry", "--all", "--match", ""],
        ["retry", "--limit", "1"],
        ["export"],
        ["search", "a", "--since", "1h", "--until", "2h"],
    ],
)
def test_an_empty_or_missing_selection_is_refused(dlq, rig, arguments):
    with pytest.raises(SluiceError):
        dlq(rig, *arguments)
    assert sum(rig.counts) == 5


def test_show_prints_the_trace(dlq, rig):
    [group] = [each for each in rig.groups if each.frame]
    assert 'File "/var/task/tax.py", line 7, in ship' in dlq(rig, "show", group.id)


@pytest.mark.parametrize("command", [["search", "ORD"], ["export", "--all"], ["retry", "--all"]])
def test_a_source_that_matches_nothing_gets_a_suggestion(aws, sluice, command):
    aws.send("dlq", "first", destination_letter("Out of stock"))
    aws.invoke("inspector")
    result = sluice("dlq", *command, "--source", "resise")
    assert (result.exit_code, "No letter is from resise. Try: resize" in result.stderr) == (0, True)


def test_word_with_no_text_does_not_select_the_whole_group(dlq, rig):
    with pytest.raises(SluiceError, match="--word needs --match"):
        dlq(rig, "discard", rig.groups[0].id, "--word", "--yes")
    assert sum(rig.counts) == 5


@pytest.mark.parametrize(
    ("is_terminal", "options", "answer", "left"),
    [(True, [], "n", 5), (True, [], "y", 0), (False, [], "", 0), (True, ["--source=ord*"], "", 2)],
)
def test_a_person_is_asked_before_sources_are_mixed(
    dlq, rig, monkeypatch, is_terminal, options, answer, left
):
    monkeypatch.setattr("sluice_cli.commands.dlq.is_interactive", lambda: is_terminal)
    with suppress(SluiceError):
        dlq(rig, "retry", "--all", "--to", "orders", *options, input=answer)
    assert sum(rig.counts) == left
