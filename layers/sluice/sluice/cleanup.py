"""Keeps an error during clean-up from replacing the original exception, such as a Ctrl-C."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sluice.masking import masked_error

log = logging.getLogger(__name__)


@contextmanager
def cleaning_up(original: BaseException | None, purpose: str) -> Iterator[None]:
    """If there is an `original` exception, an error in the block is logged instead of raised."""
    try:
        yield
    except Exception as error:
        if original is None:
            raise
        log.warning("Could not %s. %s", purpose, masked_error(error))
