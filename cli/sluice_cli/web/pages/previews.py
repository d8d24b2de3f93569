"""Previews a dropped file, and uploads it once that is confirmed."""

from pathlib import Path, PurePosixPath

from attrs import evolve, frozen
from flask import Blueprint, request
from werkzeug import Response

from sluice.ports import SluiceError
from sluice_cli.services.connection import Connection
from sluice_cli.services.preview import setup
from sluice_cli.services.preview.run import Preview
from sluice_cli.services.preview.summary import summarise
from sluice_cli.services.progress import Note, Working
from sluice_cli.services.uploads import inbox
from sluice_cli.web.console import back, console, follow, stack_with
from sluice_cli.web.tasks import Outcome, Proposal, Task

blueprint = Blueprint("previews", __name__)

OUTDATED = "Nothing was uploaded, as the settings or the inbox have changed since the last preview."


@blueprint.post("/uploads")
def preview() -> Response:
    tasks, file = console().tasks, request.files.get("file")
    if not (file and (name := PurePosixPath(file.filename or "").name)):
        raise SluiceError("Choose a file.")
    inbox.destination(stack_with("processor"), name)
    task = tasks.new(f"Preview {name}", back())
    file.save(copy := task.file("upload"))
    work = _Dropped(console().connection, name, copy).preview
    return follow(tasks.start(task, work), is_proposal=True)


@frozen
class _Dropped:
    connection: Connection
    name: str
    copy: Path

    def preview(self, task: Task) -> Proposal:
        task.report(Working("Checking the file"))
        chosen, is_taken = self._circumstances()
        with self.copy.open("rb") as source:
            summary = summarise(Preview(source, chosen), task.report)

        def put(task: Task) -> Proposal | Outcome:
            now, is_taken_now = self._circumstances()
            if (now.stored, now.upload, is_taken_now) != (chosen.stored, chosen.upload, is_taken):
                task.report(Note(OUTDATED))
                # The new task gets its own link, as each task's files are deleted with it.
                (link := task.file("upload")).hardlink_to(self.copy)
                return evolve(self, copy=link).preview(task)
            inbox.put(self.connection.stack(), self.copy, chosen.upload, task.report)
            self.copy.unlink()
            return Outcome(f"Wrote {chosen.upload}. It is listed once the processor has its event.")

        values = {"name": self.name, "summary": summary, "setup": chosen, "is_taken": is_taken}
        return Proposal("uploads/preview.html", values, lambda _: (f"Upload {self.name}", put))

    def _circumstances(self) -> tuple[setup.Setup, bool | None]:
        """The settings, and whether the inbox has an object of this name."""
        stack = self.connection.stack()
        is_taken = inbox.is_taken(stack, inbox.destination(stack, self.name))
        return setup.choose(stack, {}, self.name), is_taken
