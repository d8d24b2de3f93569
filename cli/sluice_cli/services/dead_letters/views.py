"""Describes the collected groups and their first letters. Causes and bodies are masked."""

from itertools import islice

from attrs import Factory, evolve, frozen

from sluice import arns
from sluice.inspector import digest, policy, rows, status
from sluice.inspector.envelopes import readable
from sluice.inspector.grouping import masked_or_hidden, masked_trace
from sluice.inspector.settings import Settings
from sluice.inspector.state import Entry, Group, archive_key
from sluice.masking import masked_body, masked_text
from sluice.notices import moment
from sluice_cli.services.dead_letters import search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.progress import OnProgress, ignore

LETTERS_SHOWN, CHARACTERS_SHOWN = 3, 1000
LETTERS_IN_A_PAGE, CHARACTERS_LISTED = 10, 300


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
    trace: str | None = None


@frozen
class GroupView:
    group: Group
    action: str
    """A sentence on what Sluice does with the group."""
    kept: int
    """How many of its letters will stay until a person retries or discards them."""
    muted_until: float | None
    first_letters: list[LetterView] = Factory(list)


@frozen
class LetterPage:
    group: GroupView
    letters: list[tuple[Entry, LetterView]]
    next: str
    """Where the next page starts. It is empty if this is the last."""


@frozen
class GroupList:
    groups: list[GroupView]
    sampled_queues: dict[str, int | None]
    """The queues whose letters are not collected, each with its depth if it is known."""
    work_queues: tuple[str, ...]
    not_collected: dict[str, str]
    all_groups: list[Group]
    """These include the ones that have been emptied."""

    @property
    def letters(self) -> int:
        return sum(each.group.count for each in self.groups)


def list_groups(service: DeadLetterService, on_progress: OnProgress = ignore) -> GroupList:
    """It reads no letters, so `first_letters` stays empty."""
    settings, found = service.settings(on_progress), status.read(service.ports.index)
    views = [_group_view(service, group, settings) for group in found.groups]
    # An older inspector stores no depths, and neither does one that has not run yet.
    listed = dict.fromkeys(arn for arn in service.ports.scope.sampled if not arns.is_pattern(arn))
    sampled: dict[str, int | None] = {**found.sampled} or listed
    return GroupList(views, sampled, found.work_queues, found.not_collected, found.all_groups)


def show_group(
    service: DeadLetterService, group_id: str, on_progress: OnProgress = ignore
) -> GroupView:
    group = service.find_group(group_id)
    view = _group_view(service, group, service.settings(on_progress))
    entries = islice(service.index.entries([group]), LETTERS_SHOWN)
    first = list(search.read(service, [group], entries, search.EVERYTHING, on_progress))
    group = rows.with_rows(group, (each.letter.message for each in first))
    return evolve(view, group=group, first_letters=[letter_view(service, each) for each in first])


def page_of_group(
    service: DeadLetterService, group_id: str, after: str = "", on_progress: OnProgress = ignore
) -> LetterPage:
    """Any page of a group of any size takes the same few calls."""
    group = service.find_group(group_id)
    entries = list(islice(service.index.entries_after(group, after), LETTERS_IN_A_PAGE + 1))
    shown, later = entries[:LETTERS_IN_A_PAGE], entries[LETTERS_IN_A_PAGE:]
    found = list(search.read(service, [group], shown, search.EVERYTHING, on_progress))
    view = _group_view(service, group, service.settings(on_progress))
    letters = [(each.entry, letter_view(service, each, CHARACTERS_LISTED)) for each in found]
    return LetterPage(view, letters, shown[-1].position if later else "")


def letter_view(
    service: DeadLetterService, found: search.Found, length: int = CHARACTERS_SHOWN
) -> LetterView:
    message, envelope = found.letter.message, found.letter.envelope
    file, row = rows.origin_of(message) or (None, None)
    return LetterView(
        archive=f"s3://{service.ports.archive.name}/{archive_key(found.entry.letter)}",
        retries=found.entry.retries,
        cause=masked_or_hidden(masked_text, envelope.cause, length),
        body=masked_or_hidden(masked_body, readable(message, envelope), length),
        file=file and digest.shown_file(file),
        row=row,
        trace=masked_trace(envelope) or None,
    )


def _group_view(service: DeadLetterService, group: Group, settings: Settings) -> GroupView:
    scope, kept = service.ports.scope, group.count
    if policy.decide(group, settings, scope).is_retried:
        kept = group.unsendable + policy.out_of_retries(group, settings)
    sentences = [digest.action(group, settings, scope)]
    if channel := policy.channel_for(group, settings):
        sentences.append(f"Its notices go to the channel {channel}.")
    if until := policy.muted_until(group, settings, service.ports.clock.time()):
        sentences.append(f"It is muted until {moment(until)}.")
    return GroupView(group, " ".join(sentences), kept, until)
