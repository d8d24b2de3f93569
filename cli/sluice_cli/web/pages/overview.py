import time

from flask import Blueprint, render_template, request
from werkzeug import Response

from sluice.inspector import trend
from sluice.notices import span
from sluice_cli.services import attention, deliveries, metrics, overview
from sluice_cli.web.console import act, console
from sluice_cli.web.tasks import Outcome, Task

blueprint = Blueprint("overview", __name__)


@blueprint.get("/")
def show() -> str:
    connection, now, chosen = console().connection, time.time(), request.args.get("range", "")
    stack, chosen = connection.stack(), chosen if chosen in metrics.WINDOWS else "1h"
    found = overview.read(stack, metrics.WINDOWS[chosen], now, connection.note)
    groups = found.letters.all_groups if found.letters else []
    return render_template(
        "overview.html",
        overview=found,
        windows=metrics.WINDOWS,
        chosen=chosen,
        arrivals=trend.last_day(groups, now),
        is_unused=attention.is_unused,
        has_notifier="notifier" in stack.parts(),
    )


@blueprint.post("/resume")
def resume() -> Response:
    connection = console().connection

    def work(_: Task) -> Outcome:
        left = deliveries.resume(connection.stack()).seconds_left
        ended = f"Ended a pause that had {span(left)} left." if left else "The pause had ended."
        return Outcome(f"{ended} Waiting jobs return within 30 minutes.")

    return act("End the API's pause", work)
