"""Prints and prompts for the commands and the demo.

Results go to standard output, and progress and questions to standard error. Text from files, jobs
and letters is never read as markup, and its control characters are escaped.
"""

import json
import re
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

from sluice.notices import counted as counted
from sluice.notices import printable as printable

if TYPE_CHECKING:
    from sluice_cli.services.progress import OnProgress
    from sluice_cli.services.stack import Stack

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(text: str = "", style: str = "", *, to: Console = out) -> None:
    """Prints one line."""
    to.print(printable(text), style=style)


def print_json(value: object, *, indent: int | None = 2) -> None:
    print(json.dumps(value, indent=indent))


def print_json_lines(lines: Iterable[str], *, as_list: bool = False) -> None:
    """Prints each value as it comes. As in `print_json`, all that is not ASCII is escaped."""
    count = 0
    for count, line in enumerate(lines, 1):
        escaped = re.sub(r"[^\0-~]+", lambda found: json.dumps(found[0])[1:-1], line)
        print(("[" if count == 1 else ",") * as_list + escaped)
    if as_list:
        print("]" if count else "[]")


def announce(stack: "Stack") -> None:
    say(f"Stack {stack.name} in account {stack.account}, {stack.region}", "dim", to=err)


def is_interactive() -> bool:
    return sys.stdin.isatty()


def confirm(question: str) -> bool:
    """Only y or yes confirms. The end of standard input counts as no."""
    err.print(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@contextmanager
def showing_progress(*, to: Console = err) -> Iterator["OnProgress"]:
    """Yields the callback for a service. It shows one spinner or bar at a time."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress
    from rich.status import Status

    from sluice_cli.services import progress

    display = ExitStack()
    shown: Status | Progress | None = None
    bar_name = ""

    def show(event: progress.Progress) -> None:
        nonlocal shown, bar_name
        match event:
            case progress.Note(text, is_warning):
                say(text, "yellow" if is_warning else "", to=to)
            case progress.Working(activity) if isinstance(shown, Status):
                shown.update(activity)
            case progress.Working(activity):
                display.close()
                shown = display.enter_context(to.status(activity))
            case progress.Advanced(activity, done, total):
                if not (isinstance(shown, Progress) and bar_name == activity):
                    display.close()
                    columns = activity, BarColumn(), MofNCompleteColumn()
                    bar = Progress(*columns, console=to, redirect_stdout=False)
                    bar.add_task("")
                    shown, bar_name = display.enter_context(bar), activity
                shown.update(shown.task_ids[0], completed=done, total=total)
            case progress.Finished(activity, seconds):
                display.close()
                shown = None
                _say_finished(activity, seconds, to)

    with display:
        yield show


@contextmanager
def step(activity: str) -> Iterator[None]:
    """Shows a spinner during the block, and then how long the block took."""
    began = time.monotonic()
    with out.status(activity):
        yield
    _say_finished(activity, time.monotonic() - began, out)


def _say_finished(activity: str, seconds: float, to: Console) -> None:
    say(f"✓ {activity} ({seconds:.0f} s)", to=to)


def exit_on_signals() -> None:
    """Makes a cancelled CI job or a closed terminal run the same clean-up as Ctrl-C."""
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
