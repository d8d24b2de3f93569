"""What every page shares, and the ways in which a page starts a task."""

import re
from typing import cast
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from attrs import frozen
from flask import current_app, redirect, request, send_file, url_for
from werkzeug import Response

from sluice_cli.services.connection import Connection
from sluice_cli.services.stack import Stack
from sluice_cli.web.access import Access
from sluice_cli.web.tasks import Task, Tasks, Work

PATIENCE = 1.5  # A task that ends within so many seconds is answered as if it were no task.
PAGE_SIZE, MAX_PAGE_SIZE = 25, 1600


@frozen
class Console:
    connection: Connection
    tasks: Tasks
    access: Access


class SwitchedOff(Exception):
    def __init__(self, part: str) -> None:
        self.part = part


def console() -> Console:
    return cast(Console, current_app.extensions["sluice"])


def stack_with(part: str) -> Stack:
    if part not in (stack := console().connection.stack()).parts():
        raise SwitchedOff(part)
    return stack


def here(**changes: object) -> str:
    """This page's address with some parameters changed. None or "" removes one."""
    query = request.args.to_dict(flat=False) | {"task": None} | changes
    kept = {name: value for name, value in query.items() if value not in (None, "", [""])}
    return f"{quote(request.path)}?{urlencode(kept, doseq=True)}".rstrip("?")


def page_size() -> int:
    return min(max(request.args.get("limit", PAGE_SIZE, type=int), 1), MAX_PAGE_SIZE)


def back() -> str:
    """The page that a form or a link names as the one to return to."""
    return _own(request.values.get("back", ""))


def previous_page() -> str:
    """Unlike `back`, it needs no form, which may be what could not be read."""
    return _own((request.referrer or "").removeprefix(request.host_url.rstrip("/")))


def _own(address: str) -> str:
    return address if re.fullmatch(r"/(?![/\\])[!-~]*", address) else "/"


def act(title: str, work: Work, *, is_proposal: bool = False) -> Response:
    tasks = console().tasks
    return follow(tasks.start(tasks.new(title, back()), work), is_proposal=is_proposal)


def follow(task: Task, *, is_proposal: bool = False) -> Response:
    """Leads to the task's own page if it has a question, or else back, where its banner shows."""
    task.finished.wait(PATIENCE)
    if task.proposal or (is_proposal and task.is_running):
        return redirect(url_for("activity.show", id_=task.id), 303)
    return redirect(with_banner(task), 303)


def with_banner(task: Task) -> str:
    parts = urlsplit(task.back)
    return parts._replace(query=urlencode([*parse_qsl(parts.query), ("task", task.id)])).geturl()


def download(title: str, work: Work) -> Response:
    """Sends the task's file if it is ready soon, and otherwise shows the task's progress."""
    tasks = console().tasks
    task = tasks.start(tasks.new(title, back()), work)
    if task.finished.wait(PATIENCE) and task.outcome and task.outcome.file and not task.notes:
        return send_file(task.outcome.file, as_attachment=True)
    return redirect(with_banner(task), 303)


def read_slowly(work: Work) -> Task:
    """For a page whose content can take long. The page polls until the task has its result."""
    task = console().tasks.read(here(), work, is_poll="Sluice-Poll" in request.headers)
    task.finished.wait(PATIENCE)
    return task
