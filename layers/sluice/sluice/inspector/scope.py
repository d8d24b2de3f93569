"""The queues and functions that the stack's parameters allow the inspector to use."""

from collections.abc import Callable
from typing import Self

from attrs import frozen

from sluice import arns
from sluice.settings import split_list


@frozen
class Scope:
    """The lists hold ARNs, and patterns of ARNs."""

    collected: tuple[str, ...] = ()
    sampled: tuple[str, ...] = ()
    own_targets: tuple[str, ...] = ()
    """The stack's own queues, and the notifier."""
    other_targets: tuple[str, ...] = ()
    """The stack parameter RetryTargetArns."""
    notifier: str = ""
    log_groups: tuple[str, ...] = ()
    """The stack parameter ConsumerLogGroups, which holds names and patterns of names."""

    @classmethod
    def from_variables(cls, variable: Callable[[str], str], log_groups: str = "") -> Self:
        """`variable` returns the value of an environment variable."""

        def listed(name: str) -> tuple[str, ...]:
            return tuple(dict.fromkeys(split_list(variable(name))))

        sampled = listed("SAMPLED_QUEUE_ARNS")
        # A queue in both lists is only sampled, because sampling promises to delete nothing.
        collected = tuple(arn for arn in listed("COLLECTED_QUEUE_ARNS") if arn not in sampled)
        notifier = variable("NOTIFIER_ARN")
        own = (*listed("OWN_QUEUE_ARNS"), notifier)
        return cls(
            collected, sampled, own, listed("RETRY_TARGET_ARNS"), notifier, split_list(log_groups)
        )

    @property
    def region(self) -> str:
        return self.notifier.split(":")[3]

    def is_own(self, arn: str) -> bool:
        return arns.unqualified(arn) in self.own_targets

    def may_send_to(self, arn: str) -> bool:
        return self.is_own(arn) or arns.is_listed(arn, self.other_targets)

    def may_read_logs(self, group: str) -> bool:
        return arns.is_listed(group, self.log_groups)
