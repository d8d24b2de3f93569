"""Reaches one stack for hours, from many threads, and through changes of credentials."""

from functools import cache
from threading import Lock
from typing import Any

import boto3

from sluice.ports import CallFailed, SluiceError
from sluice_cli.services.problems import Problem, problem_of
from sluice_cli.services.stack import Stack, StackOptions


class Connection:
    def __init__(self, options: StackOptions) -> None:
        """Raises SluiceError if there is no such Sluice stack."""
        self.options, self._session = options, _shared(options.find_session())
        first = options.find_stack(self._session)
        first.require_sluice()
        self.name, self.account, self.region = first.name, first.account, first.region
        self._is_stale = False

    def stack(self) -> Stack:
        """The stack as it is now, since a deploy may have changed its parts."""
        if self._is_stale:
            self._session, self._is_stale = _shared(self.options.find_session()), False
        try:
            found = self.options.find_stack(self._session)
        except RuntimeError as error:  # botocore raises this if renewed keys have expired too.
            raise CallFailed(str(error), "ExpiredToken") from error
        # Otherwise a button could act on another stack than the one that its page names.
        if (found.name, found.account, found.region) != (self.name, self.account, self.region):
            self._is_stale = True
            raise SluiceError(
                f"Your settings now lead to {found.name} in account {found.account}, "
                f"{found.region}. Change them back, or start another console for that stack."
            )
        return found

    def note(self, error: SluiceError) -> Problem:
        """A session reads its profile only once, so it is replaced when its credentials fail."""
        problem = problem_of(error)
        self._is_stale |= problem.kind == "credentials"
        return problem


def _shared(session: boto3.Session) -> boto3.Session:
    """Makes each client once. A client is safe to share between threads, and a session is not."""
    make, lock = cache(session.client), Lock()

    def client(*arguments: Any, **options: Any) -> Any:
        with lock:
            return make(*arguments, **options)

    session.client = client  # type: ignore[method-assign]
    return session
