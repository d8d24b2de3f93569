import json

import pytest


@pytest.mark.parametrize("answer", ["", "n\n"])
def test_skip_shows_the_stack_and_the_job_and_changes_nothing_unconfirmed(sluice, failing, answer):
    rig = failing(fifo=True)
    before = dict(rig.store.items)
    result = sluice("skip", input=answer)
    assert result.stderr.startswith("Stack test in account 123456789012")
    assert rig.queue.history[0].id in result.stderr
    assert "504" in result.stderr
    assert "Nothing was skipped" in str(result.exception)
    assert rig.store.items == before


@pytest.mark.parametrize(("options", "answer"), [([], "y\n"), (["--yes"], "")])
def test_the_jobs_behind_a_skipped_job_go_on(sluice, failing, options, answer):
    rig = failing(fifo=True)
    assert rig.delivered == []
    facts = json.loads(sluice("skip", "--json", *options, input=answer).stdout)
    assert facts["skipped"]
    assert facts["message_id"] == rig.queue.history[0].id
    rig.play(1900)
    assert rig.delivered == [1, 2]
    assert [cause["code"] for cause in rig.causes] == ["skipped"]
    after = json.loads(sluice("skip", "--json").stdout)
    assert after == {"skipped": False, "message_id": None, "failure": None}


def test_status_names_the_job_and_the_command_until_the_job_is_marked(sluice, failing):
    message_id = failing(fifo=True).queue.history[0].id
    shown = sluice("status").stdout
    assert f"The job {message_id} is holding up" in shown
    assert "sluice skip" in shown
    sluice("skip", "--yes")
    assert "sluice skip" not in sluice("status").stdout
    job = json.loads(sluice("status", "--json").stdout)["processor"]["blocking_job"]
    assert job["message_id"] == message_id
    assert job["will_be_skipped"]
    assert sluice("skip").exit_code == 0  # It does not ask again.
