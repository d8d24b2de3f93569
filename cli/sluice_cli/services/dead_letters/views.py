"""Describes the collected groups and their first letters. Causes and bodies are masked."""

from itertools import islice

from attrs import Factory, frozen

from sluice.inspector import digest, rows
from sluice.inspector.grouping import masked_or_hidden
from sluice.inspector.interpret import interpret
from sluice.inspector.state import Entry, Group, archive_key
from sluice.masking import masked_body, masked_text
from sluice.ports import Message
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import OnProgress, ignore

LETTERS_SHOWN = 3
CHARACTERS_SHOWN = 1000


@frozen
class LetterView:
    archive: str
    """The S3 URL of the whole letter."""
    retries: int
    cause: str
    body: str
    file: str | None = None
    """The S3 URL of the upload, if the letter is one of its rows."""
    row: int | None = None


@frozen
class GroupView:
    group: Group
    action: str
    """A sentence on what Sluice does with the group."""
    first_letters: list[LetterView] = Factory(list)


@frozen
class GroupList:
    groups: list[GroupView]
    sampled_queues: tuple[str, ...]
    """The ARNs of the queues whose letters are not collected, and so are in no group."""

    @property
    def letters(self) -> int:
        return sum(each.group.count for each in self.groups)


def list_groups(service: DeadLetterService, on_progress: OnProgress = ignore) -> GroupList:
    """It reads no letters, so `first_letters` stays empty."""
    settings, scope = service.settings(on_progress), service.ports.scope
    views = [GroupView(group, digest.action(group, settings, scope)) for group in service.groups()]
    return GroupList(views, scope.sampled)


def show_group(
    service: DeadLetterService, group_id: str, on_progress: OnProgress = ignore
) -> GroupView:
    group = service.find_group(group_id)
    action = digest.action(group, service.settings(on_progress), service.ports.scope)
    first = [
        (entry, message)
        for entry in islice(service.index.entries([group]), LETTERS_SHOWN)
        if (message := service.fetch(entry, on_progress))
    ]
    letters = [_letter_view(service.ports.archive.name, group, *each) for each in first]
    return GroupView(rows.with_rows(group, (message for _, message in first)), action, letters)


def _letter_view(bucket: str, group: Group, entry: Entry, message: Message) -> LetterView:
    envelope = interpret(message, group.signature.queue).envelope
    file, row = rows.origin_of(message) or (None, None)
    return LetterView(
        archive=f"s3://{bucket}/{archive_key(entry.letter)}",
        retries=entry.retries,
        cause=masked_or_hidden(masked_text, envelope.cause, CHARACTERS_SHOWN),
        body=masked_or_hidden(masked_body, envelope.payload or message.body, CHARACTERS_SHOWN),
        file=file and digest.shown_file(file),
        row=row,
    )
