"""The queues and functions that the stack's parameters let the inspector touch."""

from collections.abc import Mapping

from attrs import frozen

from sluice import arns
from sluice.settings import split_list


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
