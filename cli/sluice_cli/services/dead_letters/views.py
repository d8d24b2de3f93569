"""`list`, `show` and `peek`. What they print is masked."""

import json
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from boto3 import Session

from sluice import arns
from sluice.aws.calls import CONFIG, calling
from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.inspector import digest, sample
from sluice.inspector.grouping import masked_or_hidden
from sluice.inspector.interpret import interpret
from sluice.inspector.state import Entry, Group, archive_key
from sluice.masking import masked_body, masked_text
from sluice.ports import Message
from sluice_cli.commands.terminal import counted, err, say
from sluice_cli.services.dead_letters.service import DeadLetterService

LETTERS_SHOWN = 3
SHOWN = 1000
PEEK_HIDES_FOR = 120


def list_groups(office: DeadLetterService, *, as_json: bool) -> None:
    settings, scope = office.settings(), office.ports.scope
    found = [(group, digest.action(group, settings, scope)) for group in office.groups()]
    if as_json:
        print(json.dumps([_facts(group) | {"action": action} for group, action in found], indent=2))
        return
    for group, action in found:
        _print(group, action)
    say(f"{counted(sum(g.count for g, _ in found), 'letter')} in {counted(len(found), 'group')}.")
    for arn in scope.sampled:
        say(f"Only sampled, and so not counted here: sluice dlq peek {arn}", "dim")


def show_group(office: DeadLetterService, typed: str, *, as_json: bool) -> None:
    group = office.group(typed)
    action = digest.action(group, office.settings(), office.ports.scope)
    entries = islice(office.catalogue.entries([group]), LETTERS_SHOWN)
    letters = [_letter(office, group, e, message) for e in entries if (message := office.letter(e))]
    if as_json:
        print(json.dumps(_facts(group) | {"action": action, "letters": letters}, indent=2))
        return
    _print(group, action)
    for letter in letters:
        for name, value in letter.items():
            say(f"  {name.capitalize() + ':':9}{value}")
        say()
    say(f"`sluice dlq export {group.id}` prints all {group.count:,}, whole.", "dim")


def peek(session: Session, typed: str, limit: int, *, as_json: bool) -> None:
    arn = arn_of(session, typed)
    with calling("reach SQS"):
        sqs = session.client("sqs", config=CONFIG)
    queue = Queues(sqs).queue(arn, limit)
    depth = queue.depth().total
    say(
        "Nothing is deleted. Looking hides each message for a moment and raises its receive count, "
        "which counts towards this queue's own redrive policy, if it has one.",
        "yellow",
        to=err,
    )
    with err.status("Looking") as status:
        found = sample.peek(
            queue, arn, limit, PEEK_HIDES_FOR, lambda n: status.update(f"Looked at {n:,}")
        )
    if as_json:
        print(json.dumps([_facts(group) for group in found], indent=2))
    else:
        for group in found:
            _print(group)
    seen = sum(group.count for group in found)
    say(f"Looked at {seen:,} of about {counted(max(depth, seen), 'message')}.", to=err)
    if seen < min(depth, limit) and arn.endswith(".fifo"):
        say("A FIFO queue shows only the first ten of each message group.", to=err)


def _facts(group: Group) -> dict[str, Any]:
    return {
        "id": group.id,
        "count": group.count,
        "queue": group.signature.queue,
        "source": group.signature.source,
        "cause": group.cause,
        "transient": group.signature.is_transient,
        "first_seen": datetime.fromtimestamp(group.first_seen, UTC).isoformat(),
        "last_seen": datetime.fromtimestamp(group.last_seen, UTC).isoformat(),
        "sample": group.sample,
        "returned": group.retried,
    }


def _print(group: Group, action: str = "") -> None:
    source = arns.name_of(group.signature.source)
    say(f"{group.id}  {counted(group.count, 'letter')} from {source}", "bold")
    for line in [*digest.facts(group), *([f"Sluice: {action}"] if action else [])]:
        say(f"  {line}")
    say()


def _letter(
    office: DeadLetterService, group: Group, entry: Entry, message: Message
) -> dict[str, Any]:
    vault = office.ports.archive
    reading = interpret(message, group.signature.queue).envelope
    return {
        "archive": f"s3://{vault.name}/{archive_key(entry.letter)}",
        "retries": entry.retries,
        "cause": masked_or_hidden(masked_text, reading.cause, SHOWN),
        "body": masked_or_hidden(masked_body, reading.payload or message.body, SHOWN),
    }
