"""A deployed inspector's index and archive, reached with the caller's own credentials."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

from attrs import frozen

from sluice.aws.queues import arn_of
from sluice.inspector import archive, status
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.ports import Ports
from sluice.inspector.retry import LEASE_SECONDS, take_lease
from sluice.inspector.settings import Settings
from sluice.inspector.state import Entry, Group
from sluice.inspector.wiring import ports_for
from sluice.lease import Lease
from sluice.ports import Message, SluiceError
from sluice.settings import BadSetting, load
from sluice.wiring import Wiring
from sluice_cli.services.progress import Note, OnProgress, Working
from sluice_cli.services.stack import Stack


@frozen
class DeadLetterService:
    ports: Ports
    index: LetterIndex
    arn_of: Callable[[str], str]
    """Turns a queue's name, URL or ARN, or a function's ARN, into an ARN."""

    @classmethod
    def of(cls, stack: Stack) -> Self:
        ports = ports_for(Wiring(variables=stack.variables_of("Inspector"), session=stack.session))
        return cls(ports, LetterIndex(ports.index, ports.clock), partial(arn_of, stack.session))

    def groups(self) -> list[Group]:
        """The groups that hold letters, with the largest first."""
        return [group for group in self.index.all_groups() if group.count]

    def find_group(self, typed: str) -> Group:
        """Takes an id or its start. It finds an emptied group too, so a change can be run again."""
        groups = {group.id: group for group in self.index.all_groups()}
        if not any(id_.startswith(typed.strip().lower()) for id_ in groups):
            id_, queue = self.locate(typed)
            raise SluiceError(
                f"The letters of {id_} are only sampled. See: sluice dlq peek {queue}"
            )
        return groups[_only_id(typed, groups)]

    def locate(self, typed: str) -> tuple[str, str | None]:
        """A group's whole id, and its queue's ARN if it is in a sampled queue."""
        collected = dict.fromkeys(group.id for group in self.index.all_groups())
        queues = status.sampled_groups(self.ports.index) | collected
        return (id_ := _only_id(typed, queues)), queues[id_]

    def settings(self, on_progress: OnProgress) -> Settings:
        """Falls back to the defaults, so that a bad setting keeps nobody from their letters."""
        try:
            return load(Settings, self.ports.parameters)
        except BadSetting as error:
            on_progress(Note(f"The inspector is stopped, so its defaults are used here. {error}"))
            return Settings()

    def fetch(self, entry: Entry, on_progress: OnProgress) -> Message | None:
        """Returns the letter, or None with a note if it is no longer in the archive."""
        try:
            return archive.fetch(self.ports.archive, entry.letter)
        except archive.NotInArchive as error:
            on_progress(Note(str(error)))
            return None

    def wait_for_lease(self, on_progress: OnProgress) -> Lease:
        """Only the holder of this lease may remove letters."""
        clock = self.ports.clock
        give_up_at = clock.time() + 2 * LEASE_SECONDS
        while not (lease := take_lease(self.ports.index, clock)):
            if clock.time() > give_up_at:
                raise SluiceError("Another command is retrying or discarding letters. Try later.")
            on_progress(Working("Waiting for the inspector or another command to finish"))
            clock.sleep(1)
        return lease


def _only_id(typed: str, ids: Iterable[str]) -> str:
    start = typed.strip().lower()
    found = [id_ for id_ in ids if start and id_.startswith(start)]
    if len(found) != 1:
        problem = "Several groups start with" if found else "There is no group"
        raise SluiceError(f"{problem} {typed!r}. `sluice dlq list` shows the groups.")
    return found[0]
