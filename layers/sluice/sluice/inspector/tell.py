"""Publishes the digest, and only then counts what it mentions as told."""

from functools import partial

from attrs import evolve

from sluice import arns
from sluice.inspector import digest, pacing, policy, sample
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.ports import Ports
from sluice.inspector.sample import Sample
from sluice.inspector.settings import Settings
from sluice.inspector.state import DigestBudget, Group, Notified, SampledQueue
from sluice.notices import ABOUT_NOTIFIER, Notice

MOST_PROBLEMS_SHOWN = 10


def of_letters(
    ports: Ports,
    catalogue: LetterIndex,
    settings: Settings,
    pace: DigestBudget,
    found: list[Group],
    samples: list[Sample],
) -> int:
    """Returns how many groups were told. News that must wait is still news in a later round."""
    now, admins, scope = ports.clock.time(), ports.incidents.admins, ports.scope
    news = [group for group in found if policy.needs_telling(group, settings, now)]
    urgent = pacing.from_quiet_sources(news, found, now)
    news.sort(key=lambda group: group.id not in urgent)
    # A queue is sampled only if its news may go out.
    sampled = [each for each in samples if each.is_news]
    if not (sampled or pacing.allows(pace, settings, now, is_urgent=bool(urgent))):
        news = []
    if news or sampled:
        notice = digest.compose(news, sampled, settings, scope, _options(ports))
        sources = {arns.unqualified(group.signature.source) for group in news}
        is_own_failure = sources == {scope.notifier} and not sampled
        admins.notify(
            notice, f"{ABOUT_NOTIFIER}/dead-letters" if is_own_failure else "dead-letters"
        )
        pacing.record(ports.index).update(lambda old: pacing.after_digest(old, settings, now))
    for each in samples:
        sample.record(ports, each.queue).update(partial(_instead, each.afterwards))
    for group in news:
        told = Notified(now, group.count, bool(policy.out_of_retries(group, settings)))
        catalogue.change(group.id, partial(evolve, notified=told))
    return len(news) + sum(len(each.news) for each in sampled)


def of_unreadable(ports: Ports, problems: dict[str, str]) -> None:
    names = ", ".join(arns.name_of(arn) for arn in sorted(problems))
    advice = (
        "Its letters stay where they are, and the other queues are still read. If the fault is "
        "with the queue, check that it exists in this region, that its policy admits the "
        "inspector, and that its key, if it has one, is in KmsKeyArns."
    )
    _of_problems(ports, "unreadable", f"Cannot inspect {names}", list(problems.values()), advice)


def of_undeliverable(ports: Ports, problems: list[str]) -> None:
    advice = (
        "The letters stay archived. Those that a target refuses are tried each round: check that "
        "it exists, and that its key, if it has one, is in KmsKeyArns. A `keep` rule stops the "
        "tries, and this notice."
    )
    _of_problems(ports, "undeliverable", "Cannot return dead letters", problems, advice)


def _of_problems(ports: Ports, key: str, title: str, problems: list[str], advice: str) -> None:
    if not problems:
        ports.incidents.resolve(key)
        return
    shown = problems[:MOST_PROBLEMS_SHOWN]
    if more := len(problems) - len(shown):
        shown.append(f"and {more:,} more")
    ports.incidents.report(key, Notice(title, "\n\n".join([*shown, advice])))


def _options(ports: Ports) -> str:
    return f"--stack {ports.incidents.admins.stack} --region {ports.scope.notifier.split(':')[3]}"


def _instead(new: SampledQueue, _: SampledQueue) -> SampledQueue:
    return new
