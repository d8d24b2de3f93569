import json
import shlex

import pytest

from sluice.processor.uploads.state import DELIVERED, REPEATED
from tests.support.stored_uploads import failure, orders


def shown(sluice, *arguments):
    return json.loads(sluice("upload", "show", *arguments, "--json").stdout)


def test_the_json_has_the_counts_and_the_text_has_masked_causes(sluice, uploads):
    results = {0: DELIVERED, 1: REPEATED, 2: failure("ann@example.com is taken")}
    uploads.settle(uploads.add("a.csv", orders(5)), results)
    counts = {"rows": 5, "delivered": 2, "repeated": 1, "failed": 1, "cancelled": 0, "waiting": 2}
    expected = {"key": "a.csv", "state": "sending", "rows_known": True} | counts
    [listed] = json.loads(sluice("upload", "list", "--json").stdout)
    assert expected.items() <= listed.items()
    assert expected.items() <= shown(sluice, "a.csv").items()
    text = sluice("upload", "show", "a.csv").stdout
    assert "5 rows: 2 delivered (1 repeat of what had been sent before), 1 failed, 2 wait" in text
    assert "is taken" in text
    assert "ann@example.com" not in text
    assert sluice("upload", "list").stdout.split()[-7:] == ["sending", *"52102", "a.csv"]


def test_an_unread_file_has_no_rows_yet(sluice, uploads):
    uploads.add("a.csv")
    assert {"rows": 0, "rows_known": False}.items() <= shown(sluice, "a.csv").items()
    assert "has not been read yet" in sluice("upload", "show", "a.csv").stdout


@pytest.mark.parametrize("key", ["Ann's $(list) *.csv", "-x.csv", "a\x1b[2J\n  é.csv"])
def test_the_next_command_works_in_a_shell_on_the_same_stack(sluice, uploads, key):
    uploads.add(key, orders(1), state="paused")
    text = sluice("upload", "show", "--stack", "my stack", "--", key).stdout
    assert "\x1b" not in text
    [command] = [line.partition("sluice ")[2] for line in text.splitlines() if "To go on" in line]
    assert command.endswith("--stack 'my stack'")
    assert sluice(*shlex.split(command)).stdout.startswith("Resumed.")


def test_show_says_why_nothing_moves(aws, sluice, uploads):
    aws.configure("processor", paused="true")
    uploads.add("1.csv", orders(1), group="uploads", state="paused")
    uploads.add("2.csv", orders(1), group="uploads")
    assert "it holds up 2.csv (sending)" in sluice("upload", "show", "1.csv").stdout
    text = sluice("upload", "show", "2.csv").stdout
    assert "it waits for 1.csv (paused)" in text
    assert "sluice config unset processor/paused" in text


def test_cancel_says_what_it_will_stop_and_asks(sluice, uploads):
    uploads.settle(uploads.add("a.csv", orders(5)), {0: DELIVERED})
    declined = sluice("upload", "cancel", "a.csv", input="n\n")
    assert "account 123456789012" in declined.stderr
    assert "Stop the 4 waiting rows" in declined.stderr
    assert "Nothing was cancelled" in str(declined.exception)
    assert shown(sluice, "a.csv")["state"] == "sending"
    assert (
        json.loads(sluice("upload", "cancel", "a.csv", "--json", input="y\n").stdout)["cancelled"]
        == 4
    )


@pytest.mark.parametrize("command", [["pause"], ["cancel", "--yes"]])
def test_an_earlier_upload_that_is_left_running_is_named(sluice, uploads, command):
    earlier, _ = uploads.add("a.csv", orders(2)), uploads.add("a.csv", orders(2))
    result = sluice("upload", *command, "a.csv")
    assert result.exit_code == 0
    assert shown(sluice, earlier.id)["state"] == "sending"
    assert sluice(*shlex.split(result.stderr.splitlines()[-1])[1:], input="y\n").exit_code == 0
    assert shown(sluice, earlier.id)["state"] != "sending"


def test_a_cancelled_upload_cannot_be_resumed(sluice, uploads):
    uploads.add("a.csv", orders(2), state="cancelled")
    assert "cannot be resumed" in str(sluice("upload", "resume", "a.csv").exception)
    assert shown(sluice, "a.csv")["cancelled"] == 2


def test_it_fails_if_only_an_earlier_upload_could_be_paused(sluice, uploads):
    uploads.add("a.csv", orders(2))
    uploads.settle(uploads.add("a.csv", orders(1)), {0: DELIVERED})
    assert "Give an id" in str(sluice("upload", "pause", "a.csv").exception)
