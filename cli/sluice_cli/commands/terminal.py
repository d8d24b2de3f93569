"""Everything that the command prints goes through here, so that a file's name stays text."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(text: str = "", style: str = "", *, to: Console = out) -> None:
    """Print one line. Control characters are shown as escapes."""
    to.print(printable(text), style=style)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def step(name: str, *, to: Console = out) -> Iterator[None]:
    began = time.monotonic()
    with to.status(name):
        yield
    say(f"✓ {name} ({time.monotonic() - began:.0f} s)", to=to)


@contextmanager
def progress_bar(name: str, total: int, *, to: Console = err) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances it. Standard output stays free for results."""
    columns = name, BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=to, redirect_stdout=False) as progress:
        bar = progress.add_task("", total=total)
        yield lambda count: progress.advance(bar, count)


def exit_on_signals() -> None:
    """So that a cancelled job or a closed terminal cleans up, as Ctrl-C does."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
