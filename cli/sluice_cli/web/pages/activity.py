"""The list of tasks, their banners, and the confirmation of their proposals."""

from flask import Blueprint, abort, redirect, render_template, request, send_file, url_for
from werkzeug import Response

from sluice_cli.web.console import console, follow, with_banner
from sluice_cli.web.tasks import Task

blueprint = Blueprint("activity", __name__, url_prefix="/activity")


@blueprint.get("")
def list_() -> str:
    return render_template("activity/list.html", tasks=console().tasks.actions())


@blueprint.get("/banners")
def poll() -> str:
    return render_template("activity/banners.html")


@blueprint.get("/<id_>")
def show(id_: str) -> str | Response:
    task = _find(id_)
    if proposal := task.proposal:
        return render_template(proposal.template, task=task, **proposal.values)
    if task.successor:
        return redirect(url_for(".show", id_=task.successor.id))
    return render_template("activity/task.html", task=task)


@blueprint.get("/<id_>/file")
def file(id_: str) -> Response:
    if not ((outcome := _find(id_).outcome) and outcome.file):
        abort(404, "This task has written no file.")
    return send_file(outcome.file, as_attachment=True)


@blueprint.post("/<id_>/confirm")
def confirm(id_: str) -> Response:
    return follow(console().tasks.confirm(_find(id_), request.form.to_dict()))


@blueprint.post("/<id_>/withdraw")
def withdraw(id_: str) -> Response:
    console().tasks.withdraw(task := _find(id_))
    return redirect(task.back, 303)


@blueprint.post("/<id_>/stop")
def stop(id_: str) -> Response:
    (task := _find(id_)).stopping.set()
    return redirect(with_banner(task), 303)


def banners() -> list[Task]:
    """Every running action, and any task that the address names."""
    named = request.args.getlist("task")
    found = (each for each in console().tasks.actions() if each.is_running or each.id in named)
    return [] if request.endpoint in ("activity.list_", "activity.show") else list(found)


def _find(id_: str) -> Task:
    return console().tasks.get(id_) or abort(404, "That has been cancelled, or is too old.")
