"""The notice about an upload that Sluice has paused, or that has ended with failures."""

from sluice.notices import SECTION_BREAK, Notice, printable
from sluice.processor.uploads.state import UploadReport

MAX_CAUSES_SHOWN = 5


def about(report: UploadReport, stack: str) -> Notice:
    """Its commands give the id, as the key may be uploaded again before they are run."""
    key = printable(report.upload.key)
    counts = {
        "delivered": report.delivered,
        "failed": report.failed,
        "cancelled": report.cancelled,
        "waiting": report.waiting,
    }
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    causes = report.commonest_causes[:MAX_CAUSES_SHOWN]
    lines = [f"  {each.rows:,} like row {each.row}: {each.example}" for each in causes]
    steps = [
        ("For details", "show", ""),
        ("To get the failed rows, which you can correct and upload", "rejects", " -o rejects.csv"),
    ]
    if report.state == "paused":
        steps += [("To go on", "resume", ""), ("To stop", "cancel", "")]
    state = {"paused": "is paused", "cancelled": "was cancelled"}.get(report.state, "has finished")
    sections = [
        f"Rows: {summary}. {report.reason}".strip(),
        "\n".join(["The most common causes:", *lines]) if lines else "",
        *(
            f"{purpose}: sluice upload {command} {report.short_id}{more} --stack {stack}"
            for purpose, command, more in steps
        ),
    ]
    title = f"{key} {state}, and {report.failed:,} of its {report.rows:,} rows failed"
    return Notice(title, SECTION_BREAK.join(filter(None, sections)), "warning")
