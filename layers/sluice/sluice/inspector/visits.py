"""Takes a round through its queues. If a call fails for one queue, the others are still visited."""

import logging
from collections import deque
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import TypeVar

from attrs import Factory, define

from sluice.inspector.collect import Collector
from sluice.inspector.queue_patterns import Checker, Queues
from sluice.inspector.sample import Sampler
from sluice.inspector.sample_policy import Sample
from sluice.inspector.state import Check, problems_of
from sluice.lease import Lease
from sluice.ports import Account, CallFailed, Clock, Depth, Parallel, Targets
from sluice.sqs_limits import NO_SUCH_QUEUE

# Queues with up to this many letters are collected side by side, one poll at a time. A deeper queue
# has the function's memory to itself, and is read in large batches.
SHALLOW = 100
POLL_SIZE, BATCH_SIZE = 10, 500
WORK_QUEUE = "It has a redrive policy or a Lambda consumer of its own."

T = TypeVar("T")
log = logging.getLogger(__name__)


@define
class Visits:
    _targets: Targets
    _lease: Lease
    _clock: Clock
    _parallel: Parallel
    errors: dict[str, str] = Factory(dict)
    left_alone: dict[str, str] = Factory(dict)
    """The reason for each queue that a pattern matches, and whose messages may not be read."""

    def depths(self, queues: Queues) -> dict[str, Depth]:
        """Asking for the depth is quicker than an empty receive, which waits for a second."""

        def depth(arn: str) -> Depth:
            try:
                return self._targets.queue(arn).depth()
            except CallFailed as error:
                if arn in queues.matched and error.code in NO_SUCH_QUEUE:
                    return Depth(0, 0)  # SQS still lists a queue for a while after its deletion.
                raise

        return self._visit_all(depth, [*queues.collected, *queues.sampled])

    def check_matches(
        self,
        queues: Queues,
        depths: Mapping[str, Depth],
        account: Account | None,
        earlier: Mapping[str, Check],
        until: float,
    ) -> dict[str, Check]:
        """Fills `left_alone`, and returns the checks to remember. Empty queues need no check."""
        busy = {arn for arn in queues.matched & depths.keys() if depths[arn].total}
        unchanged = earlier.keys() if queues.errors else queues.matched - busy
        kept = {arn: each for arn, each in earlier.items() if arn in unchanged}
        if not (busy and account):
            return kept
        try:
            self.left_alone |= dict.fromkeys(sorted(account.work_queues(busy)), WORK_QUEUE)
        except CallFailed as error:
            self.errors |= dict.fromkeys(sorted(busy), str(error))
            return dict(earlier)
        to_collect = busy.intersection(queues.collected) - {*self.left_alone, *self.errors}
        checks = Checker(account, self._clock, self._lease, until).check(to_collect, earlier)
        self.left_alone |= problems_of(checks)
        return kept | checks

    @property
    def work_queues(self) -> tuple[str, ...]:
        return tuple(arn for arn, reason in self.left_alone.items() if reason == WORK_QUEUE)

    def readable(self, arns: Collection[str], depths: Mapping[str, Depth]) -> dict[str, Depth]:
        skipped = {*self.errors, *self.left_alone}
        return {arn: depths[arn] for arn in arns if arn not in skipped}

    def collect(self, depths: Mapping[str, Depth], collector: Collector, until: float) -> None:
        def collect_shallow(arn: str) -> bool:
            """Returns whether the queue turned out to be deep."""
            taken = 0
            while self._clock.time() < until and taken <= SHALLOW:
                taken += (count := collector.collect_batch(arn, POLL_SIZE, until))
                if not count or (count < POLL_SIZE and taken >= depths[arn].visible):
                    break
            return taken > SHALLOW

        shallow = [arn for arn, depth in depths.items() if 0 < depth.visible <= SHALLOW]
        has_more = self._visit_all(collect_shallow, shallow)
        # The deep queues take turns, one batch each, so that a flood in one starves no other.
        waiting = deque(
            a for a, depth in depths.items() if has_more.get(a, depth.visible > SHALLOW)
        )
        while waiting and self._clock.time() < until:
            if self._visit(lambda arn: collector.collect_batch(arn, BATCH_SIZE, until), waiting[0]):
                waiting.rotate(-1)
            else:
                waiting.popleft()

    def sample(self, depths: Mapping[str, Depth], sampler: Sampler, until: float) -> list[Sample]:
        def take(arn: str) -> Sample | None:
            return sampler.take(arn, depths[arn]) if self._clock.time() < until else None

        return list(self._visit_all(take, depths).values())

    def _visit_all(self, step: Callable[[str], T | None], arns: Collection[str]) -> dict[str, T]:
        results = zip(arns, self._parallel(partial(self._visit, step), arns), strict=True)
        return {arn: result for arn, result in results if result is not None}

    def _visit(self, step: Callable[[str], T], arn: str) -> T | None:
        self._lease.renew()
        try:
            return step(arn)
        except CallFailed as error:
            log.error("Skipping a queue in this round", extra={"queue": arn, "cause": str(error)})
            self.errors[arn] = str(error)
            return None
