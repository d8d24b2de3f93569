"""What every call to AWS shares: timeouts, retries and one kind of error."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from sluice.ports import CallFailed

T = TypeVar("T")
R = TypeVar("R")

THREADS = 32

CONFIG = Config(
    connect_timeout=3,
    read_timeout=25,  # A long poll of SQS takes up to 20 seconds.
    retries={"mode": "standard", "total_max_attempts": 4},
    max_pool_connections=THREADS,
)
# A client that makes no long polls can give up on a stalled call much sooner.
QUICK_CONFIG = CONFIG.merge(Config(read_timeout=5))
# When many thousands of messages are drained, building the requests takes most of the time.
BULK_CONFIG = CONFIG.merge(Config(parameter_validation=False, user_agent="sluice"))


@contextmanager
def calling(purpose: str) -> Iterator[None]:
    """Turns any boto3 error in the block into CallFailed("Could not <purpose>: ...")."""
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        raise CallFailed(f"Could not {purpose}: {error}", code) from error
    except BotoCoreError as error:
        raise CallFailed(f"Could not {purpose}: {error}", type(error).__name__) from error


def in_batches(call: Callable[[Sequence[T]], R], entries: Sequence[T], size: int) -> list[R]:
    """Makes one call for each `size` entries, in parallel, and returns the results in order."""
    batches = [entries[start : start + size] for start in range(0, len(entries), size)]
    return in_parallel(call, batches)


def in_parallel(call: Callable[[T], R], entries: Iterable[T], threads: int = THREADS) -> list[R]:
    """Makes one call for each entry, and returns the results in order."""
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(call, entries))
