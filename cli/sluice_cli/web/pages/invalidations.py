import time
from itertools import islice

from flask import Blueprint, render_template, request
from werkzeug import Response

from sluice.ports import SluiceError
from sluice_cli.services import flush, history, status
from sluice_cli.services.plan import cost_of
from sluice_cli.services.progress import Working
from sluice_cli.terminal import counted
from sluice_cli.web.console import act, console, page_size, stack_with
from sluice_cli.web.tasks import Outcome, Task

blueprint = Blueprint("invalidations", __name__, url_prefix="/invalidations")


@blueprint.get("")
def list_() -> str:
    stack, arguments, size = stack_with("invalidator"), request.args, page_size()
    since = history.read_time("The filter `since`", arguments.get("since") or "30d", time.time())
    ids = [each for each in arguments.getlist("distribution") if each]
    wanted = history.Filter(since, distributions=ids, key=arguments.get("key", "").strip())
    entries, problem = [], None
    try:
        entries = list(islice(history.entries(stack, wanted), size + 1))
    except SluiceError as error:  # A flush is still possible without the history.
        problem = console().connection.note(error)
    return render_template(
        "invalidations.html",
        part=status.read_part(stack, "invalidator"),
        entries=entries[:size],
        has_more=len(entries) > size,
        history_problem=problem,
        cost_of=cost_of,
        ids=[(each, each) for each in stack.distributions()],
        buckets=stack.site_buckets(),
    )


@blueprint.post("/flush")
def flush_now() -> Response:
    connection, ids = console().connection, request.form.getlist("distribution")

    def work(task: Task) -> Outcome:
        task.report(Working("Waiting for the invalidator"))
        result = flush.flush(connection.stack(), ids)
        lines = [
            f"{each.distribution}: {verb} {counted(each.path_count, 'path')}."
            for verb, some in (("invalidated", result.invalidations), ("planned", result.planned))
            for each in some
        ]
        nothing = "The changes stay pending." if result.errors else "Nothing was pending."
        return Outcome(" ".join(lines) or nothing, [*result.errors.values(), *result.warnings])

    return act(f"Flush {', '.join(ids) or 'every distribution'}", work)
