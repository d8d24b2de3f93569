"""`dlq discover`: lists a region's dead-letter queues, and how to watch them."""

import shlex
from typing import TYPE_CHECKING, Any

from sluice import arns
from sluice.notices import span
from sluice_cli.commands.options import Json, with_account_options
from sluice_cli.terminal import counted, err, print_json, say, showing_progress

if TYPE_CHECKING:
    from sluice_cli.services.dead_letters.discover import DeadLetterQueue, Discovery, Problem
    from sluice_cli.services.dead_letters.suggestions import Suggestion
    from sluice_cli.services.stack import StackOptions

SERVICES = {
    "sqs": "SQS",
    "lambda": "Lambda",
    "events": "EventBridge",
    "scheduler": "EventBridge Scheduler",
    "sns": "SNS",
}
REMARKS = {
    "unchecked": "Only sampled: it could not be checked for being a work queue, or Sluice's own.",
    "unreadable": "Only sampled: it could not be read, so it could not be checked.",
    "deleted": "Left out: the queue no longer exists, so the failures of these sources are lost.",
    "other account": "Left out: it is in another account. Run this command there.",
    "other region": "Left out: it is in another region. Run this command there.",
    "work queue": (
        "Left out: it has its own redrive policy or Lambda consumer, so it is also a work queue, "
        "and the inspector would compete for its messages."
    ),
    "sluice": "Left out: it belongs to a Sluice stack, whose own inspector collects it.",
}


@with_account_options
def discover(*, options: "StackOptions", as_json: Json = False) -> None:
    """List the region's dead-letter queues, and how to watch them. It needs no stack."""
    from sluice_cli.services.dead_letters import suggestions
    from sluice_cli.services.dead_letters.discover import discover_queues

    session = options.find_session()
    with showing_progress() as on_progress:
        found = discover_queues(session, on_progress)
    sampling, collecting = suggestions.for_sampling(found), suggestions.for_collecting(found)
    where = ["--region", found.region]
    if session.profile_name != "default":
        where += ["--profile", session.profile_name]

    if as_json:
        both = {"sample": sampling, "collect": collecting}
        suggested = {name: each and _suggestion_json(each, where) for name, each in both.items()}
        print_json(_discovery_json(found) | {"suggestions": suggested})
    else:
        _show_discovery(found)
        if sampling:
            _show_suggestion("To get digests, and leave the messages in place:", sampling, where)
        if collecting:
            title = "Or, to move the messages to an archive from which they can be retried:"
            _show_suggestion(title, collecting, where)
    for problem in found.problems:
        say(f"Warning: {_warning(problem)}", "yellow", to=err)


def _show_discovery(found: "Discovery") -> None:
    say(f"Account {found.account or 'unknown'}, {found.region}")
    say()
    for dlq in found.dlqs:
        _show_queue(dlq)
    but = " The list may be incomplete: see the warnings." if found.problems else ""
    say(f"Found {counted(len(found.dlqs), 'dead-letter queue')}.{but}")
    if found.lookalikes:
        say()
        say("These look like dead-letter queues, but nothing found in AWS names them as one:")
        say(f"  {', '.join(map(arns.name_of, found.lookalikes))}")
        say("If a library such as MassTransit or NServiceBus fills one, add its ARN yourself.")


def _show_queue(dlq: "DeadLetterQueue") -> None:
    if dlq.depth is not None and dlq.retention is not None:
        facts = f"{counted(dlq.depth, 'message')}, kept for {span(dlq.retention)}"
    else:
        facts = f"({dlq.status})"
    name = dlq.arn if dlq.status in ("other account", "other region") else arns.name_of(dlq.arn)
    say(f"{name}  {facts}", "bold")
    for use in dlq.uses:
        alias = use.source.removeprefix(arns.unqualified(use.source))
        say(f"  from {arns.name_of(use.source)}{alias} ({use.place})")
    if dlq.status in REMARKS:
        say(f"  {REMARKS[dlq.status]}", "yellow")
    say()


def _show_suggestion(title: str, suggestion: "Suggestion", where: list[str]) -> None:
    say()
    say(title, "bold")
    *lines, last = _command_lines(suggestion, where)
    for line in lines:
        say(f"  {line} \\")
    say(f"  {last}")
    for note in _notes(suggestion, where):
        say(note, "yellow")


def _command_lines(suggestion: "Suggestion", where: list[str]) -> list[str]:
    # These overrides replace those in samconfig.toml, so the two switches are repeated.
    lines = [
        shlex.join(["sam", "deploy", "--config-env", "dlq", *where]),
        "  --parameter-overrides EnableInvalidator=false EnableProcessor=false",
    ]
    for name, entries in suggestion.parameters.items():
        value = ",".join(entries) or '""'  # SAM refuses an empty value without quotes.
        lines.append(f"  {shlex.quote(f'{name}={value}')}")
    return lines


def _notes(suggestion: "Suggestion", where: list[str]) -> list[str]:
    notes = []
    if suggestion.has_patterns:
        notes.append(
            "The exact ARNs do not fit in a parameter's 4,096 bytes. The patterns match no other "
            "queue today, but can match one that is created later."
        )
    for name, left_out in suggestion.too_many.items():
        notes.append(
            f"{name} is full at 4,096 bytes, and leaves out {len(left_out):,}: "
            f"{', '.join(map(arns.name_of, left_out))}. To cover them, split the dead-letter "
            "queues between two stacks."
        )
    if suggestion.foreign_targets:
        notes.append(
            "RetryTargetArns leaves out these targets in another account or region: "
            f"{', '.join(suggestion.foreign_targets)}"
        )
    for alias in suggestion.key_aliases:
        lookup = ["aws", "kms", "describe-key", "--key-id", alias, "--query", "KeyMetadata.Arn"]
        notes.append(
            f"A queue is encrypted with {alias}, and KmsKeyArns takes no aliases. Add the ARN "
            f"that this prints: {shlex.join([*lookup, *where])}"
        )
    return notes


def _warning(problem: "Problem") -> str:
    service, unread = SERVICES[problem.service], f"Not fully read: {', '.join(problem.unread)}."
    if problem.is_denied:
        return f"{service} denied access. You need the permission {problem.action}. {unread}"
    return f"A call to {service} failed. {unread} {problem.first_error}"


def _discovery_json(found: "Discovery") -> dict[str, Any]:
    return {
        "account": found.account or None,
        "region": found.region,
        "queues": [_queue_json(dlq) for dlq in found.dlqs],
        "lookalikes": found.lookalikes,
        "warnings": [
            {
                "service": problem.service,
                "action": problem.action,
                "denied": problem.is_denied,
                "unread": problem.unread,
                "error": problem.first_error,
            }
            for problem in found.problems
        ],
    }


def _queue_json(dlq: "DeadLetterQueue") -> dict[str, Any]:
    return {
        "name": arns.name_of(dlq.arn),
        "arn": dlq.arn,
        "status": dlq.status,
        "depth": dlq.depth,
        "retention_seconds": dlq.retention,
        "sources": [
            {"place": use.place, "arn": use.source, "retry_target": use.target or None}
            for use in dlq.uses
        ],
    }


def _suggestion_json(suggestion: "Suggestion", where: list[str]) -> dict[str, Any]:
    return {
        "command": " ".join(line.strip() for line in _command_lines(suggestion, where)),
        "parameters": suggestion.parameters,
        "did_not_fit": suggestion.too_many,
        "notes": _notes(suggestion, where),
    }
