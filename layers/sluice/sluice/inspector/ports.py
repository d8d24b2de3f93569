from collections.abc import Mapping
from typing import Protocol

from attrs import frozen

from sluice import arns
from sluice.incidents import Incidents
from sluice.ports import Archive, Clock, Index, Parameters, Queue
from sluice.settings import split_list


class Targets(Protocol):
    def queue(self, arn: str, batch_size: int = 10) -> Queue:
        """One receive takes about `batch_size` messages at most."""

    def invoke(self, arn: str, payload: str) -> None:
        """Asynchronously, so that a failure becomes a letter again."""


@frozen
class Scope:
    """What the stack's parameters let the inspector touch, as ARNs."""

    collected: tuple[str, ...] = ()
    sampled: tuple[str, ...] = ()
    own_targets: tuple[str, ...] = ()
    other_targets: tuple[str, ...] = ()
    notifier: str = ""

    @classmethod
    def from_variables(cls, env: Mapping[str, str]) -> "Scope":
        def listed(name: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(split_list(env[name])))

        sampled = listed("SAMPLED_QUEUE_ARNS")
        # Of a queue that is named twice, the promise to take nothing stands.
        collected = tuple(arn for arn in listed("COLLECTED_QUEUE_ARNS") if arn not in sampled)
        notifier = env["NOTIFIER_ARN"]
        own = (*listed("OWN_QUEUE_ARNS"), notifier)
        return cls(collected, sampled, own, listed("RETRY_TARGET_ARNS"), notifier)

    def is_own(self, arn: str) -> bool:
        return arns.unqualified(arn) in self.own_targets

    def may_send_to(self, arn: str) -> bool:
        return self.is_own(arn) or arn in self.other_targets


@frozen
class Ports:
    clock: Clock
    parameters: Parameters
    index: Index
    archive: Archive
    targets: Targets
    incidents: Incidents
    scope: Scope
