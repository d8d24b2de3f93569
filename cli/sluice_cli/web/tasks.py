"""Runs each action in a thread of its own, so that it outlives the request that started it.

Tasks are only held in memory. Every service can be interrupted and run again, so nothing is lost
when the console stops.
"""

import logging
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event, RLock, Thread

from attrs import Factory, define, evolve, frozen

from sluice.ports import SluiceError
from sluice_cli.services.problems import Problem
from sluice_cli.services.progress import Advanced, Note, Progress, Working

MAX_RUNNING, MAX_KEPT, MAX_NOTES = 10, 50, 20
SECONDS_TO_STOP = 10

log = logging.getLogger(__name__)

Work = Callable[["Task"], object]


@frozen
class Outcome:
    text: str
    problems: list[str] = Factory(list)
    file: Path | None = None


@frozen
class Proposal:
    """A result that says what would happen, and waits for a confirmation."""

    template: str
    values: Mapping[str, object]
    accept: Callable[[Mapping[str, str]], tuple[str, Work]]
    """Takes the confirmation's form, and returns the title and the work of the next task."""


class _Stopped(BaseException):
    """No service catches this, so it unwinds the work as Ctrl-C would."""


@define
class Task:
    title: str
    back: str
    """The address of the page that the task is about."""
    folder: Path
    """For its files. It is not created until it is needed."""
    key: str = ""
    """If it is set, the task only reads what the page with this address shows."""
    started_at: float = Factory(time.time)
    step: Working | Advanced | None = None
    notes: list[str] = Factory(list)
    result: object = None
    problem: Problem | None = None
    successor: "Task | None" = None
    """The task that confirming its proposal started."""
    origin: str = ""
    """The id of the task whose proposal this one carries out."""
    finished: Event = Factory(Event)
    stopping: Event = Factory(Event)

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def is_running(self) -> bool:
        return not self.finished.is_set()

    @property
    def proposal(self) -> Proposal | None:
        """A proposal can be confirmed only once, unless what it started has failed."""
        is_spent = self.successor and not self.successor.problem
        return self.result if isinstance(self.result, Proposal) and not is_spent else None

    @property
    def outcome(self) -> Outcome | None:
        return self.result if isinstance(self.result, Outcome) else None

    def file(self, name: str) -> Path:
        self.folder.mkdir(exist_ok=True)
        return self.folder / name

    def report(self, event: Progress) -> None:
        """The callback for services."""
        if isinstance(event, Note) and len(self.notes) < MAX_NOTES:
            self.notes.append(event.text)
        elif isinstance(event, Working | Advanced):
            self.step = event
        is_complete = isinstance(event, Advanced) and event.done >= event.total > 0
        if self.stopping.is_set() and not is_complete:
            raise _Stopped


class Tasks:
    def __init__(self, note: Callable[[SluiceError], Problem]) -> None:
        self._note, self._lock = note, RLock()
        self._folder = tempfile.TemporaryDirectory(prefix="sluice-ui-", ignore_cleanup_errors=True)
        self._tasks: dict[str, Task] = {}

    def get(self, id_: str) -> Task | None:
        return self._tasks.get(id_)

    def actions(self) -> list[Task]:
        """The newest comes first."""
        with self._lock:
            return [t for t in reversed(self._tasks.values()) if not (t.key or t.successor)]

    def new(self, title: str, back: str, key: str = "") -> Task:
        return Task(title, back, Path(self._folder.name, secrets.token_hex(6)), key)

    def start(self, task: Task, work: Work) -> Task:
        with self._lock:
            if sum(each.is_running for each in self._like(task)) >= MAX_RUNNING:
                self._forget(task)
                raise SluiceError(f"{MAX_RUNNING} such tasks are running. Wait for one to end.")
            self._add(task)
        Thread(target=self._run, args=[task, work], daemon=True).start()
        return task

    def record(self, task: Task, outcome: Outcome) -> Task:
        """For an action that its request has already carried out."""
        task.result = outcome
        task.finished.set()
        with self._lock:
            self._add(task)
        return task

    def read(self, key: str, work: Work, *, is_poll: bool) -> Task:
        """A reload joins a reading that is under way. Only a poll is given a finished one."""
        with self._lock:
            last = next((each for each in reversed(self._tasks.values()) if each.key == key), None)
            if last and (last.is_running or is_poll):
                return last
            return self.start(self.new("", key, key), work)

    def confirm(self, task: Task, form: Mapping[str, str]) -> Task:
        """A second click is given the task that the first one started."""
        with self._lock:
            if proposal := task.proposal:
                title, work = proposal.accept(form)
                successor = evolve(self.new(title, task.back), origin=task.id)
                task.successor = self.start(successor, work)
            return task.successor or task

    def withdraw(self, task: Task) -> None:
        """Forgets a proposal, and deletes its files."""
        with self._lock:
            if task.proposal:
                self._forget(task)

    def close(self) -> list[Task]:
        """Returns the running actions. Each ends its current step, and so releases any lease."""
        tasks = [each for each in self.actions() if each.is_running]
        give_up_at = time.monotonic() + SECONDS_TO_STOP
        for task in tasks:
            task.stopping.set()
        for task in tasks:
            task.finished.wait(give_up_at - time.monotonic())
        self._folder.cleanup()
        return tasks

    def _run(self, task: Task, work: Work) -> None:
        try:
            task.result = work(task)
        except _Stopped:
            at = task.step
            where = f" after {at.done:,} of {at.total:,}" if isinstance(at, Advanced) else ""
            task.result = Outcome(
                f"Stopped{where}.", ["It did not finish. You can start it again."]
            )
        except SluiceError as error:
            task.problem = self._note(error)
        except Exception as error:
            log.exception("A task failed")
            task.problem = unexpected(error)
        finally:
            if not (task.proposal or (task.outcome and task.outcome.file)):
                shutil.rmtree(task.folder, ignore_errors=True)
            task.finished.set()

    def _like(self, task: Task) -> list[Task]:
        """Readings and actions are counted apart, so that searching never keeps an action out."""
        return [each for each in self._tasks.values() if bool(each.key) == bool(task.key)]

    def _add(self, task: Task) -> None:
        for old in [each for each in self._like(task) if not each.is_running][:-MAX_KEPT]:
            self._forget(old)
        self._tasks[task.id] = task

    def _forget(self, task: Task) -> None:
        self._tasks.pop(task.id, None)
        shutil.rmtree(task.folder, ignore_errors=True)


def unexpected(error: BaseException) -> Problem:
    """The error's own text is left out, as nobody has checked it for secrets."""
    text = f"The console met an unexpected {type(error).__name__}. Its terminal has the details."
    return Problem("refused", text)
