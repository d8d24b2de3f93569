"""Turns the patterns in the stack's parameters into the queues that a round may read.

A queue that is listed by its own ARN is trusted. A pattern can also match a work queue, whose
messages Sluice must not touch. So before a round reads a queue that only a pattern matches:

- The queue must have no redrive policy of its own, and no Lambda consumer.
- To be collected, it must also be named as a dead-letter queue in one of the seven places.

If a check cannot be made, the queue is left alone.
"""

from collections.abc import Collection, Mapping
from os.path import commonprefix
from typing import get_args

from attrs import Factory, define, frozen

from sluice import arns
from sluice.inspector.scope import Scope
from sluice.inspector.state import Check
from sluice.lease import Lease
from sluice.masking.text import one_line
from sluice.ports import Account, CallFailed, Clock, DlqUse, Place

MAX_MATCHES = 1000
# Redrive policies are read in every round. The other places take many calls to APIs whose low
# quotas the whole account shares, so what they said is used for this long.
CHECK_LASTS = 900.0
NOT_NAMED = "Nothing in this account names it as a dead-letter queue."
MAX_PROBLEM = 200  # One item holds the problem of each queue.

_REDRIVE, *_OTHER_PLACES = get_args(Place)


@define
class Queues:
    collected: list[str]
    sampled: list[str]
    matched: set[str] = Factory(set)
    """Those of them that only a pattern lists."""
    errors: dict[str, str] = Factory(dict)
    """By pattern."""


def expand(scope: Scope, account: Account | None) -> Queues:
    """A queue's own ARN wins over a pattern. Otherwise sampling wins, as it deletes nothing."""
    collected, sampled = (
        [arn for arn in entries if not arns.is_pattern(arn)]
        for entries in (scope.collected, scope.sampled)
    )
    queues, patterns = Queues(collected, sampled), []
    for pattern in filter(arns.is_pattern, (*scope.collected, *scope.sampled)):
        if pattern == arns.queue_named(scope.notifier, arns.name_of(pattern)):
            patterns.append(pattern)
        else:
            queues.errors[pattern] = f"{pattern} is not in the stack's own account and region."
    try:
        queues.matched = _matches(patterns, account) - {*collected, *sampled, *scope.own_targets}
    except CallFailed as error:
        queues.errors |= dict.fromkeys(patterns, str(error))
    for arn in sorted(queues.matched):
        (sampled if arns.is_listed(arn, scope.sampled) else collected).append(arn)
    return queues


def _matches(patterns: list[str], account: Account | None) -> set[str]:
    if not (patterns and account):
        return set()
    prefix = commonprefix([arns.name_of(each).partition("*")[0] for each in patterns])
    found = {arn for arn in account.queues(prefix) if arns.is_listed(arn, patterns)}
    if len(found) > MAX_MATCHES:
        raise CallFailed(f"The patterns match {len(found):,} queues. The limit is {MAX_MATCHES:,}.")
    return found


@frozen
class Checker:
    """Looks for something that names a queue as its dead-letter queue."""

    _account: Account
    _clock: Clock
    _lease: Lease
    _until: float

    def check(self, queues: Collection[str], earlier: Mapping[str, Check]) -> dict[str, Check]:
        """Returns the checks to remember. A queue that a redrive policy names needs none."""
        left, problems, now = set(queues), list[str](), self._clock.time()
        self._cross_off(_REDRIVE, left, problems)
        checks = {q: earlier[q] for q in left & earlier.keys() if now - earlier[q].at < CHECK_LASTS}
        left -= checks.keys()
        checks |= dict.fromkeys(left, Check(now))
        for place in _OTHER_PLACES:
            self._cross_off(place, left, problems)
        problem = f"The search was incomplete. {problems[0]}" if problems else NOT_NAMED
        return checks | dict.fromkeys(left, Check(now, one_line(problem, MAX_PROBLEM)))

    def _cross_off(self, place: Place, left: set[str], problems: list[str]) -> None:
        """Removes each queue that this place names, and reads no further once none is left."""
        try:
            for found in self._account.dlq_uses(place) if left else ():
                self._lease.renew()
                if isinstance(found, DlqUse):
                    left.discard(found.queue)
                elif found:
                    problems.append(str(found))
                if not left:
                    return
                if self._clock.time() >= self._until:
                    raise CallFailed("The account has too many resources to read in one round.")
        except CallFailed as error:
            problems.append(str(error))
