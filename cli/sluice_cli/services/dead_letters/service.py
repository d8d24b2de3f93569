"""A deployed inspector's index and archive, reached with the caller's own credentials."""

from collections.abc import Callable
from typing import Self

from attrs import frozen

from sluice.aws.queues import arn_of
from sluice.inspector import archive, status
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.ports import Ports
from sluice.inspector.settings import Settings
from sluice.inspector.state import Entry, Group
from sluice.inspector.wiring import ports_for
from sluice.ports import Message, SluiceError
from sluice.settings import BadSetting, load
from sluice.wiring import Wiring
from sluice_cli.commands.terminal import err, say
from sluice_cli.services.stack import Stack


@frozen
class DeadLetterService:
    ports: Ports
    catalogue: LetterIndex
    announce: Callable[[], None]
    find_target: Callable[[str], str]
    """From what a person types to an ARN."""

    @classmethod
    def of(cls, stack: Stack) -> Self:
        ports = ports_for(Wiring(variables=stack.variables_of("Inspector"), session=stack.session))
        catalogue = LetterIndex(ports.index, ports.clock)
        return cls(ports, catalogue, stack.announce, lambda text: arn_of(stack.session, text))

    def settings(self) -> Settings:
        try:
            return load(Settings, self.ports.parameters)
        except BadSetting as error:
            say(f"The inspector is stopped, and defaults are assumed here. {error}", to=err)
            return Settings()

    def letter(self, entry: Entry) -> Message | None:
        try:
            return archive.fetch(self.ports.archive, entry.letter)
        except archive.NotInArchive as error:
            say(str(error), to=err)
            return None

    def groups(self) -> list[Group]:
        return [group for group in status.read(self.ports.index).all_groups if group.count]

    def group(self, typed: str) -> Group:
        """An emptied group is found too, so that a command can be run again."""
        start = typed.strip().lower()
        found = [
            each
            for each in status.read(self.ports.index).all_groups
            if start and each.id.startswith(start)
        ]
        if len(found) != 1:
            which = "Several groups start with" if found else "There is no group"
            raise SluiceError(f"{which} {typed!r}. `sluice dlq list` shows them.")
        return found[0]
