"""Claim, call, finish: how the processor and the worker run a job once for each key."""

import logging
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeVar

from sluice.masking import masked_error
from sluice.ports import CallFailed, Claims

Problem = TypeVar("Problem")

log = logging.getLogger(__name__)


class NotRun(Enum):
    ALREADY_DONE = auto()
    IN_PROGRESS = auto()
    """Another instance is working on the same key."""


def run_once(
    claims: Claims,
    key: str,
    seconds: float,
    call: Callable[[], Problem | None],
    on_success: Callable[[], None] = lambda: None,
) -> NotRun | Problem | None:
    """Claims the key for this many seconds, and returns what `call` returns.

    `call` returns None on success. After any other result, the key can be claimed again.
    """
    if (claim := claims.claim(key, seconds)) != "yours":
        return NotRun.ALREADY_DONE if claim == "done" else NotRun.IN_PROGRESS
    try:
        problem = call()
    except Exception:
        _abandon(claims, key)
        raise
    if problem is not None:
        _abandon(claims, key)
        return problem
    for record in (on_success, lambda: claims.finish(key)):
        try:
            record()
        except CallFailed as error:  # The work is done, and keeping the message would repeat it.
            log.error("A repeat of a job may not be recognised. %s", masked_error(error))
    return None


def _abandon(claims: Claims, key: str) -> None:
    try:
        claims.abandon(key)
    except Exception as error:  # It must not hide the job's own result.
        log.warning("A job's claim is left to expire. %s", masked_error(error))
