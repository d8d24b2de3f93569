"""How the `dlq` commands print groups and letters."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from attrs import asdict

from sluice import arns
from sluice.notices import moment
from sluice_cli.terminal import counted, say

if TYPE_CHECKING:
    from sluice.inspector.state import Group
    from sluice_cli.services.dead_letters.retry import Refusal
    from sluice_cli.services.dead_letters.search import Found
    from sluice_cli.services.dead_letters.views import LetterView
    from sluice_cli.services.dead_letters.why import Explanation


def iso(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat()


def group_as_json(group: "Group") -> dict[str, Any]:
    from sluice.inspector.digest import shown_file

    rows = [{"file": shown_file(file), "row": row} for file, row in group.rows]
    return {
        "id": group.id,
        "count": group.count,
        "queue": group.signature.queue,
        "source": group.signature.source,
        "cause": group.cause,
        "job": group.job,
        "frame": group.frame,
        "transient": group.signature.is_transient,
        "reason": group.reason,
        "first_seen": iso(group.first_seen),
        "last_seen": iso(group.last_seen),
        "recurred_at": iso(group.recurred_at or None),
        "sample": group.sample,
        "returned": group.retried,
        "retried": group.results.sent,
        "came_back": group.results.came_back,
        **({"rows": rows} if rows else {}),
        **({"trace": group.trace} if group.trace else {}),
    }


def letter_as_json(letter: "LetterView") -> dict[str, Any]:
    return asdict(letter, filter=lambda _, value: value is not None)


def match_as_json(found: "Found", letter: "LetterView") -> dict[str, Any]:
    return {
        "id": found.entry.key,
        "group": found.group.id,
        "source": found.group.signature.source,
        "sent_at": iso(found.entry.sent_at),
        "found_in": found.places,
        **letter_as_json(letter),
    }


def explanation_as_json(found: "Explanation") -> dict[str, Any]:
    group = {"group": found.group.id, "source": found.group.signature.source}
    searched = {"searched_ids": [each.message_id for each in found.failures]}
    finding = asdict(found.finding) | {"at": iso(found.finding.at)}
    return group | {"cause": found.group.cause} | finding | searched


def show_group(group: "Group", action: str = "") -> None:
    from sluice.inspector import digest

    say(f"{group.id}  {size_and_source(group, group.count)}", "bold")
    for line in digest.facts(group):
        say(f"  {line}")
    show_fields({"sluice": action, "trace": group.trace}, width=8)
    say()


def show_match(match: dict[str, Any]) -> None:
    sent = moment(datetime.fromisoformat(match["sent_at"]).timestamp())
    heading = f"{match['group']}  from {arns.name_of(match['source'])}, sent at {sent}"
    say(f"{heading} (found in: {', '.join(match['found_in'])})", "bold")
    show_fields({name: match.get(name) for name in ("cause", "body", "file", "row")})
    say()


def show_explanation(found: "Explanation") -> None:
    group, finding = found.group, found.finding
    say(f"{group.id}  {size_and_source(group, group.count)}", "bold")
    say(f"  {finding.summary}")
    ids = finding.message_id or ", ".join(each.message_id for each in found.failures)
    fields = {
        "cause": group.cause,
        "job": group.job,
        "function": arns.name_of(finding.function),
        "logs": " ".join([finding.log_group, finding.stream]).strip(),
        "message": ids,
        "at": finding.at and moment(finding.at),
        "error": finding.error,
        "lines": "\n".join(finding.lines),
    }
    show_fields(fields, width=10)
    say()


def show_fields(fields: dict[str, Any], width: int = 9) -> None:
    """Skips an empty text. The further lines of a value are indented under its first."""
    for name, value in fields.items():
        label = f"{name.capitalize()}:"
        for line in [] if value is None else str(value).splitlines():
            say(f"  {label:{width}}{line}")
            label = ""


def refusal(found: "Refusal") -> str:
    id_, option = found.group.id, f"--to {found.target}"
    return {
        "no payload": f"The letters of {id_} do not contain the original payload.",
        "no target": f"The letters of {id_} name no target: give one with --to.",
        "unknown target": (
            f"{id_} has a target outside RetryTargetArns: retry it with `{id_} {option}`."
        ),
    }[found.reason]


def size_and_source(group: "Group", count: int) -> str:
    return f"{counted(count, 'letter')} from {arns.name_of(group.signature.source)}"
