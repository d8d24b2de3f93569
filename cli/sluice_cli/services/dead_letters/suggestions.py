"""Works out the stack parameters that would watch the discovered queues. It makes no calls.

Exact ARNs are used while they fit in a parameter. Beyond that, patterns take the place of some, but
never a pattern that matches another existing queue. Retry targets are always exact, because the
inspector may send to whatever they match.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate

from attrs import Factory, frozen

from sluice import arns
from sluice_cli.services.dead_letters.discover import DeadLetterQueue, Discovery, elsewhere

MAX_PARAMETER_BYTES = 4096  # CloudFormation's limit. An ARN has one byte for each character.
AWS_MANAGED_KEY = "alias/aws/sqs"  # Its own policy lets the account's roles use it through SQS.
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|.")
TELLING = re.compile(r"[A-Za-z]{3}")  # A pattern such as *-1 would soon match an unrelated queue.


@frozen
class Suggestion:
    """The parameters of one deploy."""

    parameters: dict[str, list[str]] = Factory(dict)
    too_many: dict[str, list[str]] = Factory(dict)
    """For each parameter, the ARNs that did not fit."""
    foreign_targets: list[str] = Factory(list)
    """Retry targets that were left out because they are in another account or region."""
    key_aliases: list[str] = Factory(list)
    """Keys that KmsKeyArns also needs, but that a queue names by an alias."""

    @property
    def has_patterns(self) -> bool:
        return any(arns.is_pattern(arn) for each in self.parameters.values() for arn in each)


def for_sampling(found: Discovery) -> Suggestion | None:
    sampled = _with_status(found, "ok", "unchecked", "unreadable")
    if not sampled:
        return None
    suggestion = Suggestion()
    _add_queues(suggestion, "DeadLetterQueueArns", sampled, found)
    _add_keys(suggestion, _encrypting_queues(sampled), found)
    return suggestion


def for_collecting(found: Discovery) -> Suggestion | None:
    """Collecting empties a queue, so one that might be a work queue is still only sampled."""
    collected, sampled = _with_status(found, "ok"), _with_status(found, "unchecked", "unreadable")
    if not collected:
        return None
    suggestion = Suggestion()
    # This is set even if it is empty. SAM would otherwise keep the last deploy's value, and a queue
    # in both lists is only sampled.
    _add_queues(suggestion, "DeadLetterQueueArns", sampled, found)
    _add_queues(suggestion, "CollectedQueueArns", collected, found)
    entries = suggestion.parameters["CollectedQueueArns"]
    collected = [dlq for dlq in collected if arns.is_listed(dlq.arn, entries)]

    targets = []
    for arn in sorted({use.target for dlq in collected for use in dlq.uses if use.target}):
        if elsewhere(arn, found.account, found.region):
            suggestion.foreign_targets.append(arn)
        else:
            # A parameter cannot hold a dollar sign.
            targets.append(arn.removesuffix(":$LATEST"))
    _add_exact(suggestion, "RetryTargetArns", targets)
    _add_keys(suggestion, [*_encrypting_queues([*collected, *sampled]), *targets], found)
    return suggestion


def shortened(wanted: Sequence[str], others: Sequence[str]) -> list[str]:
    """Replaces ARNs with patterns until the list fits, or until no safe pattern is left."""
    patterns: list[str] = []
    exact = set(wanted)
    if _fits(wanted):
        return list(wanted)
    for pattern, covered in _candidates(wanted):
        if len(covered & exact) < 2 or any(arns.is_listed(arn, [pattern]) for arn in others):
            continue
        patterns.append(pattern)
        exact = {arn for arn in exact if not arns.is_listed(arn, [pattern])}
        if _fits([*patterns, *exact]):
            break
    return [*patterns, *sorted(exact)]


def _candidates(queues: Iterable[str]) -> list[tuple[str, set[str]]]:
    """Patterns and the queues that gave them: the commonest first, and then the narrowest."""
    covered = defaultdict(set)
    for arn in queues:
        words = WORD.findall(arns.name_of(arn))
        names = {f"*{word}*" for word in words}
        for start in range(len(words)):
            for end in range(start + 1, len(words) + 1):
                names.add(f"{''.join(words[:start])}*{''.join(words[end:])}")
        for name in filter(TELLING.search, names):
            covered[arns.queue_named(arn, name)].add(arn)
    shared = [(pattern, its) for pattern, its in covered.items() if len(its) > 1]
    return sorted(shared, key=lambda e: (-len(e[1]), -len(e[0].replace("*", "")), e[0]))


def _add_queues(
    suggestion: Suggestion, name: str, dlqs: Iterable[DeadLetterQueue], found: Discovery
) -> None:
    entries = wanted = [dlq.arn for dlq in dlqs]
    if found.all_queues is not None:  # Without that list, no pattern is known to be safe.
        entries = shortened(wanted, sorted(set(found.all_queues) - set(wanted)))
    suggestion.parameters[name] = fitting = _fitting(entries)
    if left_out := [arn for arn in wanted if not arns.is_listed(arn, fitting)]:
        suggestion.too_many[name] = left_out


def _add_exact(suggestion: Suggestion, name: str, entries: Iterable[str]) -> None:
    wanted = sorted(set(entries))
    if fitting := _fitting(wanted):
        suggestion.parameters[name] = fitting
    if left_out := wanted[len(fitting) :]:
        suggestion.too_many[name] = left_out


def _add_keys(suggestion: Suggestion, queues: Iterable[str], found: Discovery) -> None:
    """SQS gives a key as it was set: as an id, an alias, or the ARN of either."""
    keys, aliases = [], set()
    for queue in queues:
        key = found.kms_keys.get(queue)
        if not key or key.endswith(AWS_MANAGED_KEY):
            continue
        if "alias/" in key:
            aliases.add(key)
        else:
            _, partition, _, region, account, _ = queue.split(":")
            is_arn = key.startswith("arn:")
            keys.append(key if is_arn else f"arn:{partition}:kms:{region}:{account}:key/{key}")
    _add_exact(suggestion, "KmsKeyArns", keys)
    suggestion.key_aliases.extend(sorted(aliases))


def _encrypting_queues(dlqs: Sequence[DeadLetterQueue]) -> list[str]:
    """A message that SQS moves to a dead-letter queue stays encrypted with its source's key."""
    sources = [use.source for dlq in dlqs for use in dlq.uses if use.place == "redrive policy"]
    return [*(dlq.arn for dlq in dlqs), *sources]


def _with_status(found: Discovery, *statuses: str) -> list[DeadLetterQueue]:
    return [dlq for dlq in found.dlqs if dlq.status in statuses]


def _fits(entries: Iterable[str]) -> bool:
    return len(",".join(entries)) <= MAX_PARAMETER_BYTES


def _fitting(entries: Sequence[str]) -> list[str]:
    """As many of the first entries as a parameter holds. The last one needs no comma."""
    sizes = accumulate(len(entry) + 1 for entry in entries)
    return list(entries[: sum(size - 1 <= MAX_PARAMETER_BYTES for size in sizes)])
