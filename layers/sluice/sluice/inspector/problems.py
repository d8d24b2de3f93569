"""The text of the inspector's incidents. Each has a notice for as long as it has problems."""

from collections.abc import Collection, Mapping

from attrs import evolve

from sluice import arns
from sluice.notices import SECTION_BREAK, Notice, and_more

MAX_SHOWN = 10


def unreadable_notice(errors: Mapping[str, str]) -> Notice | None:
    """`errors` are by the ARN of the queue."""
    advice = (
        "No letter is lost. The inspector tries again each minute, and reads the other queues as "
        "usual. If the error is about the queue, check that the queue exists in this region, that "
        "its access policy allows the inspector's role, and that its KMS key, if it has one, is in "
        "the stack parameter KmsKeyArns."
    )
    return _notice(f"Cannot inspect {_names(errors)}", list(dict.fromkeys(errors.values())), advice)


def unproven_notice(reasons: Mapping[str, str]) -> Notice | None:
    """`reasons` are by the ARN of the queue."""
    advice = (
        "A pattern in CollectedQueueArns matches, but the inspector collects from a matched queue "
        "only if something names it as a dead-letter queue. Its messages have not been touched. If "
        "it is one, add its own ARN to CollectedQueueArns. If it is not, narrow the pattern."
    )
    lines = [f"{arn}: {reason}" for arn, reason in sorted(reasons.items())]
    notice = _notice(f"Not collecting {_names(reasons)}", lines, advice)
    return notice and evolve(notice, severity="warning")


def undeliverable_notice(problems: list[str]) -> Notice | None:
    advice = (
        "The letters are safe in the archive. If sending to a queue or function failed, the "
        "inspector tries again each minute: check that the target exists, and that its KMS key, if "
        "it has one, is in the stack parameter KmsKeyArns. To stop these attempts and resolve this "
        "notice, add a `keep` rule to the setting inspector/rules."
    )
    return _notice("Cannot return dead letters", problems, advice)


def send_failed(group_id: str, error: Exception) -> str:
    return f"The letters of group {group_id} could not be retried. {error}"


def unsendable_group(group_id: str, target: str) -> str:
    return (
        f"Group {group_id} holds letters that {arns.name_of(target)} cannot accept as they are. "
        f"{_how_to_repair(group_id)}"
    )


def unsendable_letter(letter_id: str, group_id: str, target: str) -> str:
    return (
        f"The letter {letter_id} holds no message that {arns.name_of(target)} can accept. "
        f"{_how_to_repair(group_id)}"
    )


def _names(queues: Collection[str]) -> str:
    names = ", ".join(arns.name_of(arn) for arn in sorted(queues)[:MAX_SHOWN])
    return and_more(names, len(queues) - MAX_SHOWN) if len(queues) > MAX_SHOWN else names


def _how_to_repair(group_id: str) -> str:
    return (
        f"Run `sluice dlq export {group_id} > FILE`, correct the file, and then run "
        "`sluice dlq retry --from FILE`."
    )


def _notice(title: str, problems: list[str], advice: str) -> Notice | None:
    if not problems:
        return None
    shown = problems[:MAX_SHOWN]
    if omitted := len(problems) - len(shown):
        shown.append(and_more("…", omitted))
    return Notice(title, SECTION_BREAK.join([*shown, advice]))
