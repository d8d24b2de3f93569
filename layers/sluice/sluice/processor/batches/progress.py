"""How a batch's progress changes. Only its first part is ever being sent.

| The call for the first part | Its records |
|---|---|
| Succeeds | Each is finished, rejected, or put in a new first part, by `item_errors` |
| Is throttled, or fails and is retried | Stay together, so that they are sent under the same key |
| Is refused, or has spent its attempts | Are halved. One that is refused alone is rejected. |
| May have had an effect, and is not retried | Are all rejected |
"""

import re
from collections.abc import Collection, Iterable, Mapping

from attrs import evolve

from sluice.jobs import outcomes
from sluice.jobs.job import ANY_JOB, Failure
from sluice.letters import Cause
from sluice.processor.batches.state import Call, Claim, Part, Progress
from sluice.processor.failures import SELDOM_CAUSED_BY_A_JOB, TryAgain
from sluice.processor.limits.circuit_breaker import FAILURES_TO_OPEN, CircuitBreaker
from sluice.processor.settings import Settings
from sluice.processor.state import History
from sluice.processor.uploads.state import DELIVERED, Result

MAX_PARTS_IN_AN_OUTAGE = 12  # Ten halvings find one record among a thousand.
_MAY_BE_ABOUT_A_RECORD = re.compile(r"http-\d+|refused|gave-up|bad-batch")
_IS_ABOUT_THE_CONTENT = {"http-400", "http-413", "http-422", "refused", "gave-up"}


def start(size: int) -> Progress:
    return Progress((Part(tuple(range(size))),))


def waiting(progress: Progress) -> list[int]:
    return [record for part in progress.parts for record in part.records]


def without(progress: Progress, records: Collection[int]) -> Progress:
    """Takes records out of the first part."""
    if not records:
        return progress
    first = progress.parts[0]
    return _with_first(progress, _narrowed(first, (r for r in first.records if r not in records)))


def rejected(progress: Progress, causes: Mapping[int, Cause]) -> Progress:
    return evolve(without(progress, causes), rejected={**progress.rejected, **causes})


def finished(progress: Progress, results: Mapping[int, Result]) -> Progress:
    """For records that were dropped, or whose letters have been sent."""
    left = {at: cause for at, cause in progress.rejected.items() if at not in results}
    return evolve(progress, rejected=left, results={**progress.results, **results})


def results(progress: Progress, size: int) -> dict[int, Result]:
    unfinished = {*waiting(progress), *progress.rejected}
    return {at: progress.results.get(at, DELIVERED) for at in range(size) if at not in unfinished}


def chosen(progress: Progress, records: Collection[int], claims: dict[int, Claim]) -> Progress:
    """Makes the records of the next call a part of their own."""
    first, taken = progress.parts[0], set(records)
    rest = _narrowed(first, (record for record in first.records if record not in taken))
    return evolve(_with_first(progress, _narrowed(first, records), rest), call=Call(claims))


def with_open_call(progress: Progress, *, is_open: bool) -> Progress:
    return evolve(progress, call=evolve(progress.call, is_open=is_open))


def with_answer(progress: Progress, name: str) -> Progress:
    return evolve(progress, call=evolve(progress.call, answer=name))


def with_history(progress: Progress, history: History, due_at: float = 0.0) -> Progress:
    return _with_first(progress, evolve(progress.parts[0], history=history, due_at=due_at))


def answered(
    progress: Progress, errors: Mapping[int, Failure], settings: Settings, now: float, jitter: float
) -> Progress:
    """`errors` are by position in the call. Items to retry go first, which keeps FIFO order."""
    first = progress.parts[0]
    attempts, causes, retried, seconds = first.resends + 1, {}, [], 0.0
    for position, failure in sorted(errors.items()):
        delay = outcomes.retry_in(
            failure, attempts, settings.max_attempts, settings.retry_delay, jitter
        )
        if delay is None:
            causes[first.records[position]] = outcomes.cause_of(failure, attempts)
        else:
            retried.append(first.records[position])
            seconds = delay
    accepted = tuple(each for at, each in enumerate(first.records) if at not in errors)
    retry = Part(tuple(retried), History(attempts), now + seconds, resends=attempts)
    return evolve(
        _with_first(progress, retry),
        call=Call(progress.call.claims, accepted=accepted),
        rejected={**progress.rejected, **causes},
    )


def is_still_open(result: outcomes.Wait | Failure, *, was_open: bool) -> bool:
    """Only a refusal of its content shows that an earlier, unanswered request was refused too."""
    if isinstance(result, outcomes.Wait):
        return was_open
    is_refused = result.code in _IS_ABOUT_THE_CONTENT and result.likeness != ANY_JOB
    return result.is_unanswered or (was_open and (result.is_transient or not is_refused))


def to_be_retried(progress: Progress, retry: TryAgain, now: float) -> Progress:
    seconds = min(retry.seconds, outcomes.MAX_VISIBILITY_TIMEOUT)
    return with_history(progress, retry.history, now + seconds)


def can_be_halved(progress: Progress, code: str) -> bool:
    is_refused = not progress.call.is_open and bool(_MAY_BE_ABOUT_A_RECORD.fullmatch(code))
    return is_refused and len(progress.parts[0].records) > 1


def halved(progress: Progress) -> Progress:
    """Both halves keep the part's attempts, so after its last attempt each gets one more."""
    first = progress.parts[0]
    first = evolve(first, history=evolve(first.history, postponed=None), due_at=0.0)
    middle = (len(first.records) + 1) // 2
    halves = first.records[:middle], first.records[middle:]
    return _with_first(progress, *(_narrowed(first, half) for half in halves))


def given_up(progress: Progress, cause: Cause) -> Progress:
    call = Call(progress.call.claims, is_in_doubt=progress.call.is_open)
    if call.is_in_doubt and outcomes.MAY_HAVE_ACTED not in cause.detail:
        # The inspector must not retry these letters, as they would go under another key.
        cause = evolve(cause, detail=f"{outcomes.MAY_HAVE_ACTED} {cause.detail}", transient=False)
    return evolve(rejected(progress, dict.fromkeys(progress.parts[0].records, cause)), call=call)


def after_failed_probe(
    progress: Progress, failure: Failure, breaker: CircuitBreaker, *, is_fifo: bool
) -> Progress:
    """One record that draws a 500 looks like an outage, if there are few other jobs to try.

    So other records of its batch become the next probes.
    """
    has_few_others = breaker.is_open and len(breaker.failed_jobs) < FAILURES_TO_OPEN
    is_about_the_api = failure.stops_deliveries or failure.code in SELDOM_CAUSED_BY_A_JOB
    if not has_few_others or is_about_the_api or progress.call.is_open:
        return progress
    if is_fifo and (rotated := _first_group_last(progress)):
        return rotated
    count = len(progress.parts)
    if count < MAX_PARTS_IN_AN_OUTAGE and can_be_halved(progress, failure.code):
        progress = halved(progress)
    if is_fifo:
        return progress
    untried = count - 1
    tried = len(progress.parts) - untried
    return evolve(progress, parts=progress.parts[tried:] + progress.parts[:tried])


def settled(progress: Progress) -> Progress:
    """For when the latest call's claims have been dealt with."""
    if progress.parts:
        return evolve(progress, call=Call())
    members = tuple(evolve(each, text="") for each in progress.members)
    return evolve(progress, call=Call(), members=members)


def _first_group_last(progress: Progress) -> Progress | None:
    """Lets the other FIFO groups of a batch go first. Returns None if there are none."""
    if not (members := progress.members):
        return None
    group = members[progress.parts[0].records[0]].group
    others, own = (
        [
            _narrowed(part, (r for r in part.records if (members[r].group == group) == is_own))
            for part in progress.parts
        ]
        for is_own in (False, True)
    )
    if not any(part.records for part in others):
        return None
    return evolve(progress, parts=tuple(part for part in (*others, *own) if part.records))


def _narrowed(part: Part, records: Iterable[int]) -> Part:
    return evolve(part, records=tuple(records))


def _with_first(progress: Progress, *parts: Part) -> Progress:
    return evolve(progress, parts=(*(each for each in parts if each.records), *progress.parts[1:]))
