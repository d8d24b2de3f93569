from threading import Event

import pytest

from sluice.ports import SluiceError
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.problems import problem_of
from sluice_cli.web.tasks import MAX_KEPT, MAX_RUNNING, Outcome, Tasks
from tests.support.console import words
from tests.support.waiting import PATIENCE


@pytest.fixture
def tasks():
    yield (tasks := Tasks(problem_of))
    tasks.close()


def test_a_retry_outlives_its_request_shows_on_every_page_and_can_be_stopped(
    aws, web, stack, letters, calls, monkeypatch
):
    proposal, gate = web.post("/dead-letters/retry", all="1"), calls.hold("SendMessageBatch")
    monkeypatch.setattr("sluice_cli.web.console.PATIENCE", 0)
    calls.clear()
    web.confirm(proposal)
    [task] = web.tasks.actions()
    while "SendMessageBatch" not in calls and task.is_running:
        task.finished.wait(0.01)
    for address in ("/uploads", "/activity", "/activity/banners"):
        assert "Retrying: 0 of 4 Stop" in words(web.get(address))
    web.post(f"/activity/{task.id}/stop")
    gate.set()
    assert task.finished.wait(PATIENCE)
    assert "Stopped after 1 of 4." in words(web.get("/activity"))
    assert len(aws.messages("orders")) == 1
    assert sum(group.count for group in DeadLetterService.of(stack).groups()) == 3


def test_a_reload_joins_a_reading_and_only_a_poll_gets_a_finished_one(tasks):
    gate = Event()
    first = tasks.read("/a", lambda _: gate.wait(PATIENCE), is_poll=False)
    assert tasks.read("/a", lambda _: 2, is_poll=False) is first
    gate.set()
    first.finished.wait(PATIENCE)
    assert tasks.read("/a", lambda _: 2, is_poll=True) is first
    assert tasks.read("/a", lambda _: 2, is_poll=False) is not first


def test_only_so_many_tasks_run_at_once(tasks):
    gate = Event()
    for _ in range(MAX_RUNNING):
        tasks.start(tasks.new("", "/"), lambda _: gate.wait(PATIENCE))
    with pytest.raises(SluiceError, match="tasks are running"):
        tasks.start(tasks.new("", "/"), lambda _: None)
    assert tasks.read("/a", lambda _: None, is_poll=False).finished.wait(PATIENCE)
    gate.set()


def test_a_task_that_fails_leaves_no_file(tasks):
    def fail(task):
        task.file("letters").touch()
        raise SluiceError("No")

    (task := tasks.start(tasks.new("", "/"), fail)).finished.wait(PATIENCE)
    assert (task.problem.text, task.folder.exists()) == ("No", False)


def test_files_go_with_their_tasks_and_with_the_console(tasks):
    def write(task):
        task.file("letters").touch()
        return Outcome("Done", file=task.file("letters"))

    files = []
    for _ in range(MAX_KEPT + 2):
        task = tasks.start(tasks.new("", "/"), write)
        task.finished.wait(PATIENCE)
        files.append(task.folder / "letters")
    assert [file.exists() for file in files[:2]] == [False, True]
    assert files[-1].parents[1].stat().st_mode & 0o077 == 0
    tasks.close()
    assert not files[-1].parents[1].exists()
