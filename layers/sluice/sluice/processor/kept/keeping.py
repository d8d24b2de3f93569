"""Stores the answer to a call that has succeeded, or says why its records are not done."""

from collections.abc import Collection, Sequence

from sluice.jobs.job import Failure
from sluice.jobs.outcomes import unanswered, unknown_outcome
from sluice.ports import CallFailed
from sluice.processor.api.client import ApiClient
from sluice.processor.api.requests import Prepared
from sluice.processor.kept import secrets
from sluice.processor.kept.state import Answer, Answers, Covered
from sluice.processor.settings import Settings
from sluice.processor.uploads.tickets import Source


def keep(
    answers: Answers,
    api: ApiClient,
    prepared: Prepared,
    sources: Sequence[Source],
    failed: Collection[int],
    settings: Settings,
    now: float,
) -> Failure | None:
    """`failed` has the positions of the items that the API did not accept."""
    accepted = [at for at in range(len(sources)) if at not in failed]
    if not (response := api.to_keep) or not accepted:
        return None
    may_repeat = settings.retry_on_timeout or not api.may_have_written
    if response.is_too_large:  # Another call would get the same answer.
        reason = f"The answer is larger than {response.limit >> 20} MiB, so it cannot be kept."
        advice = " Lower `batch_size`." * (len(sources) > 1)
        return unknown_outcome(reason + advice, "answer-too-large")
    if not response.is_whole:
        return _not_kept("The answer broke off, so it cannot be kept.", may_repeat)

    known = secrets.spellings(api.secrets(only_certain=True))
    body = secrets.without(known, response.body)
    answer = Answer(
        now,
        response.status or None,
        secrets.useful_headers(response.headers, known),
        tuple(Covered(sources[n].key, sources[n].row, n, prepared.items[n].key) for n in accepted),
        batch_size=len(sources) if settings.sends_lists else 0,
        has_masks=body != response.body,
    )
    try:
        answers.save([sources[at] for at in accepted], answer, body)
    except CallFailed as error:
        # The error's own text names the object, which would give each letter a group of its own.
        reason = f"Sluice could not store the answer in its archive bucket ({error.code or error})."
        return _not_kept(reason, may_repeat)
    return None


def _not_kept(reason: str, may_repeat: bool) -> Failure:
    """Each repeat may be paid for. So it spends an attempt, and can open the circuit breaker."""
    failure = unanswered(reason, "answer-not-kept", may_repeat=may_repeat)
    failure.follows_a_success = True
    return failure
