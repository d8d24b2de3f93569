"""Reads all that describes a stack at a glance. What cannot be read does not stop the rest."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from attrs import frozen

from sluice.aws.calls import THREADS
from sluice.ports import SluiceError
from sluice_cli.services import attention, metrics, status
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.dead_letters.views import GroupList, list_groups
from sluice_cli.services.problems import Problem
from sluice_cli.services.stack import Stack

T = TypeVar("T")


@frozen
class Overview:
    parts: dict[str, status.PartStatus | Problem]
    """Only those that are switched on."""
    letters: GroupList | None
    series: dict[metrics.Name, list[tuple[float, int]] | Problem]
    concerns: list[attention.Concern]


def read(
    stack: Stack, window: metrics.Window, now: float, note: Callable[[SluiceError], Problem]
) -> Overview:
    """The stack's session must be safe to share between threads, as that of a `Connection` is."""

    def result(future: Future[T]) -> T | Problem:
        try:
            return future.result()
        except SluiceError as error:
            return note(error)

    with ThreadPoolExecutor(THREADS) as pool:
        reads = {p: pool.submit(status.read_part, stack, p) for p in status.parts_with_state(stack)}
        series = {
            n: pool.submit(metrics.series, stack, n, window, now) for n in metrics.metrics_of(stack)
        }
        alarms = pool.submit(metrics.raised_alarms, stack)
        groups = pool.submit(_groups, stack)
    parts, found = {name: result(each) for name, each in reads.items()}, result(groups)
    if isinstance(found, Problem):
        parts["inspector"], found = found, None
    concerns = attention.concerns(parts, found, result(alarms), now)
    return Overview(parts, found, {name: result(each) for name, each in series.items()}, concerns)


def _groups(stack: Stack) -> GroupList | None:
    return list_groups(DeadLetterService.of(stack)) if "inspector" in stack.parts() else None
