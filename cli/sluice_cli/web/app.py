"""Puts the console together: the guard, the pages, and what is shown when something fails.

A GET only reads. A POST starts a task (tasks.py), and leads back to a page that shows its banner.
"""

from flask import Flask, Response, render_template, request
from jinja2 import StrictUndefined
from werkzeug.exceptions import HTTPException, InternalServerError, RequestEntityTooLarge

from sluice.ports import SluiceError
from sluice.processor.files.model import MAX_FILE_BYTES
from sluice.sqs_limits import MAX_BYTES
from sluice_cli.services.problems import Problem
from sluice_cli.web import formats
from sluice_cli.web.access import HEADERS
from sluice_cli.web.console import Console, SwitchedOff, back, here, previous_page
from sluice_cli.web.pages import (
    activity,
    dead_letters,
    invalidations,
    letter_actions,
    overview,
    previews,
    settings,
    uploads,
)
from sluice_cli.web.tasks import unexpected

MAX_REQUEST_BYTES = MAX_FILE_BYTES + 64 * 1024  # The form around a file takes some room too.
_PAGES = [
    overview,
    dead_letters,
    letter_actions,
    uploads,
    previews,
    invalidations,
    settings,
    activity,
]
_STATUSES = {"credentials": 503, "denied": 403, "unreachable": 502, "refused": 400}

Page = tuple[str, int]


def create_app(console: Console) -> Flask:
    app = Flask(__name__)
    app.extensions["sluice"] = console
    # A form spells an edited letter's line break with six characters.
    app.config.update(MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES, MAX_FORM_MEMORY_SIZE=8 * MAX_BYTES)
    app.jinja_options = {
        "finalize": formats.visible,
        "undefined": StrictUndefined,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= formats.FILTERS
    app.jinja_env.globals |= {
        "stack": console.connection,
        "may_change": not console.access.is_read_only,
        "here": here,
        "back": back,
        "previous_page": previous_page,
        "banners": activity.banners,
    }
    for page in _PAGES:
        app.register_blueprint(page.blueprint)
    app.before_request(lambda: console.access.intercept(request))

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(SluiceError)
    def explain(error: SluiceError) -> Page:
        problem = console.connection.note(error)
        return render_template("problem.html", problem=problem), _STATUSES[problem.kind]

    @app.errorhandler(SwitchedOff)
    def explain_part(error: SwitchedOff) -> Page:
        return render_template("switched_off.html", part=error.part), 200

    @app.errorhandler(HTTPException)
    def explain_status(error: HTTPException) -> Page:
        problem = Problem("refused", error.description or error.name)
        if isinstance(error, RequestEntityTooLarge):
            limits = (
                f"{MAX_FILE_BYTES >> 20} MiB for a file, and {MAX_BYTES >> 20} MiB for a letter"
            )
            problem = Problem("refused", f"That is too large. The limits are {limits}.")
        elif isinstance(error, InternalServerError):
            problem = unexpected(error.original_exception or error)
        return render_template("problem.html", problem=problem), error.code or 500

    return app
