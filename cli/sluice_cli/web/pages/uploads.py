from typing import Literal, get_args

from flask import Blueprint, abort, render_template, request
from werkzeug import Response

from sluice.processor.files.model import MAX_FILE_BYTES
from sluice.processor.uploads.state import KEEP_FOR, State, UploadReport
from sluice_cli import upload_text
from sluice_cli.services.uploads import views
from sluice_cli.services.uploads.rejects import write_rejects
from sluice_cli.services.uploads.service import UploadService
from sluice_cli.terminal import counted
from sluice_cli.web.console import act, download, page_size, stack_with
from sluice_cli.web.tasks import Outcome, Task

blueprint = Blueprint("uploads", __name__, url_prefix="/uploads")

STATES = get_args(State)


@blueprint.get("")
def list_() -> str:
    stack = stack_with("processor")
    service, key = UploadService.of(stack), request.args.get("key", "").strip()
    state = next((each for each in STATES if each == request.args.get("state")), None)
    return render_template(
        "uploads/list.html",
        found=views.list_uploads(service, page_size(), state, key or None, may_be_partial=True),
        finish_times=views.finish_times(service),
        states=[(each, each.capitalize()) for each in STATES],
        inbox=f"s3://{stack.output('InboxBucketName')}/{service.inbox_prefix}",
        max_bytes=MAX_FILE_BYTES,
    )


@blueprint.get("/<name>")
def show(name: str) -> str:
    service, report = _find(name)
    view = views.show_upload(service, report)
    failed = views.failed_rows(service, report, request.args.get("after", type=_index))
    return render_template(
        "uploads/upload.html", view=view, failed=failed, holds=upload_text.holds(view)
    )


@blueprint.get("/<name>/rejects.<any(csv, xlsx, jsonl):suffix>")
def rejects(name: str, suffix: str) -> Response:
    (service, report), with_cancelled = _find(name), "cancelled" in request.args

    def work(task: Task) -> Outcome:
        path = task.file(f"rejects-{report.short_id}.{suffix}")
        written = write_rejects(service, report, path, task.report, with_cancelled=with_cancelled)
        rows = counted(written.failed + written.cancelled, "row")
        return Outcome(f"Wrote {rows}. Correct them, and upload the file again.", file=path)

    return download(f"Write the rejects of {report.upload.key}", work)


@blueprint.get("/<name>/cancel")
def confirm_cancel(name: str) -> str:
    report = _find(name)[1]
    return render_template("uploads/cancel.html", report=report, counts=upload_text.counts(report))


@blueprint.post("/<name>/<any(pause, resume, cancel):verb>")
def change(name: str, verb: Literal["pause", "resume", "cancel"]) -> Response:
    service, report = _find(name)
    call = {"pause": service.pause, "resume": service.resume, "cancel": service.cancel}[verb]
    title = f"{verb.capitalize()} {report.upload.key}"
    return act(title, lambda _: Outcome(upload_text.changed(verb, call(report))))


def _find(name: str) -> tuple[UploadService, UploadReport]:
    service = UploadService.of(stack_with("processor"))
    if not (report := service.named(name)):
        abort(404, f"There is no such upload. A report is kept for {KEEP_FOR // 86400} days.")
    return service, report


def _index(text: str) -> int:
    return min(max(int(text), 0), 9_999_999)
