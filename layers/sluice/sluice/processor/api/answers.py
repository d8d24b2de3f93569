"""What an answer from the API means. `judge` holds every built-in rule.

APIs say the same few things in many ways, so an answer is reduced to the status that it counts as.
"""

import hashlib
import re

from attrs import frozen

from sluice.jobs.job import ANY_JOB, Failure, GiveUp, Response, Retry
from sluice.jobs.outcomes import unknown_outcome
from sluice.processor.api import waits, wordings
from sluice.processor.api.refusals import Refusal, refusal_in
from sluice.processor.settings import Settings

BYTES_LOOKED_AT = 16_384
SECONDARY_LIMIT_PAUSE = 60.0  # GitHub asks for this where it names no time.

THROTTLED, UNAUTHORIZED, UNAVAILABLE, REFUSED = 429, 401, 503, 422

_ALWAYS_THROTTLES = {420, 423, 429, 477}
# A gateway gives these after it may have passed the request on. The values are the causes' codes.
_OUTCOME_UNKNOWN = {502: "connection", 504: "timeout", 520: "connection", 524: "timeout"}


@frozen
class Verdict:
    counts_as: int
    """The answer's own status, unless its headers or its body say something else."""
    cause: str = ""
    retry_after: float | None = None
    """The seconds that the API asks this job to wait. After a throttle, every job waits."""
    quota_returns_in: float | None = None
    """Set if the answer says that a quota is spent, so that no job may call until then."""
    is_guess: bool = False
    """True for a throttle that may be a refusal: only its wording or a spent quota points to it."""

    @property
    def is_success(self) -> bool:
        return 200 <= self.counts_as < 300


def judge(response: Response, now: float, *, check_body: bool = True, sent: bytes = b"") -> Verdict:
    """`sent` is the request's body. Text that the answer only echoes from it is ignored."""
    status, headers = response.status, response.headers
    text = response.body[:BYTES_LOOKED_AT].decode(errors="replace")
    refusal = refusal_in(response, sent) if check_body and 200 <= status < 300 else None
    # With a 202 or a redirect, Retry-After is about something else.
    is_error = refusal is not None or status >= 400
    retry_after = waits.retry_after(headers, text, now) if is_error else None
    has_time, is_spent = retry_after is not None, is_error and waits.is_quota_spent(headers)

    counts_as, is_guess = status, False
    if refusal:
        text = "; ".join(refusal.errors)[:BYTES_LOOKED_AT]
        counts_as = _counts_as(refusal, sent, headers_say_wait=has_time or is_spent)
        is_guess = not has_time
    elif 300 <= status < 400:
        text = "Redirects are not followed."
    elif status in _ALWAYS_THROTTLES or (status in (403, 503) and has_time):
        counts_as = THROTTLED
    elif (status == 403 and is_spent) or _is_worded_as_a_throttle(
        status, text, sent, has_time=has_time
    ):
        counts_as, is_guess = THROTTLED, not has_time

    cause = f"HTTP {status}: {text}" if text.strip() else f"HTTP {status}"
    quota_returns_in = waits.until_quota_returns(headers, now, is_throttled=counts_as == THROTTLED)
    if counts_as != THROTTLED:
        return Verdict(counts_as, cause, retry_after, quota_returns_in)
    usual = SECONDARY_LIMIT_PAUSE if re.search("secondary rate|abuse detection", text) else None
    # A reset that has passed shows only that the clocks differ.
    wait = retry_after if has_time else quota_returns_in or usual
    return Verdict(THROTTLED, cause, wait, is_guess=is_guess)


def failure_of(
    response: Response, verdict: Verdict, settings: Settings, *, may_repeat: bool
) -> Failure:
    status, code = verdict.counts_as, f"http-{verdict.counts_as}"
    likeness = ANY_JOB
    if status not in settings.outage_statuses:
        likeness = f"{status} {hashlib.sha256(response.body[:BYTES_LOOKED_AT]).hexdigest()[:10]}"
    if status in _OUTCOME_UNKNOWN and not may_repeat:
        failure = unknown_outcome(verdict.cause, _OUTCOME_UNKNOWN[status], likeness)
        failure.status = status
        return failure
    if status == REFUSED and response.status != REFUSED:
        return GiveUp(verdict.cause, code="refused", status=response.status, likeness=likeness)
    if status not in settings.retry_statuses:
        return GiveUp(verdict.cause, code=code, status=status, likeness=likeness)
    after = verdict.retry_after or 0
    return Retry(verdict.cause, after=after, code=code, status=status, likeness=likeness)


def _is_worded_as_a_throttle(status: int, text: str, sent: bytes, *, has_time: bool) -> bool:
    if status in (401, 404) or not (400 <= status < 500 or status == UNAVAILABLE):
        return False
    if status == 403 and wordings.says(wordings.LATER, text, sent):
        return True
    # A 403 is about the caller, and not about the job.
    return wordings.says_throttled(text, sent, is_likely=status == 403 or has_time)


def _counts_as(refusal: Refusal, sent: bytes, *, headers_say_wait: bool) -> int:
    if refusal.is_partial:  # Sending it again would repeat what was accepted.
        return REFUSED
    errors = refusal.errors
    if headers_say_wait or any(wordings.says_throttled(e, sent, is_likely=True) for e in errors):
        return THROTTLED
    others = {UNAUTHORIZED: wordings.UNAUTHORIZED, UNAVAILABLE: wordings.UNAVAILABLE}
    for status, wording in others.items():
        if any(wordings.says(wording, error, sent) for error in errors):
            return status
    return REFUSED
