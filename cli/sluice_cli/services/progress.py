"""What a service reports while it works. The front end decides how to show it."""

from collections.abc import Callable

from attrs import frozen


@frozen
class Note:
    """Something that the user should know, and that does not stop the work."""

    text: str
    is_warning: bool = False


@frozen
class Working:
    """The service is busy with something of unknown length, until it reports another activity."""

    activity: str


@frozen
class Advanced:
    activity: str
    done: int
    total: int


@frozen
class Finished:
    activity: str
    seconds: float


Progress = Note | Working | Advanced | Finished
OnProgress = Callable[[Progress], None]


def ignore(_: Progress) -> None:
    """The callback for a caller that shows no progress."""
