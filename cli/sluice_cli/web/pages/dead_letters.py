"""The pages that show groups and letters. letter_actions.py has those that change them."""

import math
import time
from itertools import islice

from flask import Blueprint, render_template, request
from werkzeug import Response

from sluice.inspector import trend
from sluice.ports import SluiceError
from sluice_cli.services.dead_letters import exports, letter, search, views, why
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.history import read_time
from sluice_cli.services.progress import Progress
from sluice_cli.terminal import counted
from sluice_cli.web.console import console, download, page_size, read_slowly, stack_with
from sluice_cli.web.tasks import Outcome, Task

blueprint = Blueprint("dead_letters", __name__, url_prefix="/dead-letters")

MAX_MATCHES = 100


@blueprint.get("")
def list_() -> str:
    if (wanted := requested_filter()).text:
        return _search(wanted)
    found, now = views.list_groups(letter_service()), time.time()
    groups = [each for each in found.groups if search.may_be_in(each.group, wanted)]
    if request.args.get("sort") == "latest":
        groups.sort(key=lambda each: -each.group.last_seen)
    rows = [(each, trend.last_day([each.group], now)) for each in groups[: page_size()]]
    return render_template("dead_letters/groups.html", found=found, rows=rows, count=len(groups))


def _search(wanted: search.Filter) -> str:
    service = letter_service()

    def work(task: Task) -> object:
        groups = search.groups_of(service, None, wanted, task.report)
        found = islice(search.search(service, groups, wanted, task.report), MAX_MATCHES + 1)
        return [(e.entry, views.letter_view(service, e, views.CHARACTERS_LISTED)) for e in found]

    has_sampled = bool(service.ports.scope.sampled)
    return render_template(
        "dead_letters/search.html",
        task=read_slowly(work),
        most=MAX_MATCHES,
        has_sampled=has_sampled,
    )


@blueprint.get("/groups/<id_>")
def group(id_: str) -> str:
    notes, after = list[Progress](), request.args.get("after", "")[:200]
    page = views.page_of_group(letter_service(), id_, after, notes.append)
    arrivals = trend.last_day([page.group.group], time.time())
    return render_template("dead_letters/group.html", page=page, arrivals=arrivals, notes=notes)


@blueprint.get("/groups/<id_>/logs")
def logs(id_: str) -> str:
    service = letter_service()
    task = read_slowly(lambda task: why.explain_group(service, id_, task.report))
    return render_template("dead_letters/logs.html", task=task, id_=id_)


@blueprint.get("/letter")
def one_letter() -> str:
    service, is_revealed = letter_service(), "reveal" in request.args
    found = letter.find(service, request.args.get("key", ""))
    return render_template(
        "dead_letters/letter.html",
        found=found,
        text=letter.view_of(service, found, reveal=is_revealed),
        attributes=letter.attributes_of(found, reveal=is_revealed),
        is_revealed=is_revealed,
    )


@blueprint.get("/export")
def export() -> Response:
    service, wanted = letter_service(), selected_letters()
    name = f"{console().connection.name}-letters.jsonl"

    def work(task: Task) -> Outcome:
        count = 0
        with task.file(name).open("w", encoding="utf-8") as file:
            for line in exports.export_lines(service, None, task.report, wanted):
                file.write(f"{line}\n")
                count += 1
        text = f"Exported {counted(count, 'letter')}. Nothing in the file is masked."
        return Outcome(text, file=task.file(name))

    return download("Export letters", work)


def letter_service() -> DeadLetterService:
    return DeadLetterService.of(stack_with("inspector"))


def requested_filter() -> search.Filter:
    values = request.values
    since = values.get("since", "").strip()
    return search.Filter(
        text=values.get("q", "").strip() or None,
        is_whole_word="word" in values,
        source=values.get("source", "").strip() or "*",
        since=read_time("The filter `since`", since, time.time()) if since else -math.inf,
        groups=tuple(values.getlist("group")),
        keys=tuple(values.getlist("key")),
    )


def selected_letters() -> search.Filter:
    """A form on which nothing was ticked must not select everything."""
    wanted = requested_filter()
    if not (wanted.groups or wanted.keys or "all" in request.values):
        raise SluiceError("Nothing was selected.")
    return wanted
