from flask import Blueprint, render_template, request
from werkzeug import Response

from sluice.ports import SluiceError
from sluice_cli.services import setting_changes, settings
from sluice_cli.services.doctor.run import checks_of_stack, run_checks
from sluice_cli.services.problems import Problem
from sluice_cli.services.progress import Advanced
from sluice_cli.services.settings import Setting
from sluice_cli.services.stack import Stack
from sluice_cli.web.console import back, console, follow, read_slowly
from sluice_cli.web.tasks import Outcome, Task

blueprint = Blueprint("settings", __name__, url_prefix="/settings")


@blueprint.get("")
def list_() -> str:
    stack = console().connection.stack()
    parts = [each for each in stack.parts() if request.args.get("part", "") in ("", each)]
    found = {part: _matching(stack, part) for part in parts}
    choices = [(each, each.capitalize()) for each in stack.parts()]
    return render_template("settings/list.html", parts=choices, found=found)


@blueprint.get("/edit")
def edit() -> str:
    stack = console().connection.stack()
    setting = settings.read_one(stack, settings.find(stack, request.args.get("name", "")))
    typed = (setting.value or "") if not setting.definition.reader.is_secret else ""
    return render_template("settings/edit.html", setting=setting, typed=typed, problem=None)


@blueprint.post("/edit")
def save() -> Response | tuple[str, int]:
    connection, tasks, form = console().connection, console().tasks, request.form
    stack, typed = connection.stack(), form.get("value", "").replace("\r\n", "\n")
    definition = settings.find(stack, request.args.get("name", ""))
    wanted = definition.as_secret() if "secret" in form else definition
    try:
        if "unset" in form:
            change = setting_changes.remove(stack, definition)
        else:
            change = setting_changes.save(stack, wanted, typed, add="add" in form)
    except SluiceError as error:
        setting, problem = settings.read_one(stack, definition), connection.note(error)
        typed = "" if setting.definition.reader.is_secret or "secret" in form else typed
        page = render_template("settings/edit.html", setting=setting, typed=typed, problem=problem)
        return page, 422
    dropped = [f"That dropped {change.dropped} of the list's entries."] * bool(change.dropped)
    task = tasks.new(f"Change {definition.name}", back())
    return follow(tasks.record(task, Outcome(change.summary, dropped + change.warnings)))


@blueprint.get("/doctor")
def doctor() -> str:
    checks = checks_of_stack(console().connection.stack())

    def work(task: Task) -> object:
        results = []
        for result in run_checks(checks):
            results.append(result)
            task.report(Advanced("Checking", len(results), len(checks)))
        return results

    return render_template("settings/doctor.html", task=read_slowly(work))


def _matching(stack: Stack, part: str) -> list[Setting] | Problem:
    text, is_all = request.args.get("q", "").strip().casefold(), "set" not in request.args
    try:
        found = settings.read_part(stack, part)
    except SluiceError as error:
        return console().connection.note(error)
    return [
        each
        for each in found
        if text in f"{each.name} {each.description}".casefold()
        and (is_all or each.is_stored or each.problem)
    ]
