"""Calls the `deliver` function, and turns the way in which it ends into a value."""

import logging
import traceback

from attrs import evolve, frozen

from sluice.jobs.job import Failure, Job
from sluice.jobs.outcomes import OutOfTime, Wait, check_it_ran, excerpt, failure_from
from sluice.masking import masked_lines, without_credentials
from sluice.ports import CallFailed, Clock, Message
from sluice.processor.api.client import ApiClient, Interrupt
from sluice.processor.api.credentials import OAuth2, Token
from sluice.processor.api.exchange import Http
from sluice.processor.at_most_once import Marker
from sluice.processor.limits.limiter import Limiter
from sluice.processor.settings import Settings
from sluice.processor.start import Deliver
from sluice.processor.state import JobState

# After a call with the user's own client, these point to a bug. Its other errors may be an outage.
_BUGS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    NameError,
    TypeError,
    ValueError,
)

log = logging.getLogger(__name__)


@frozen
class Delivery:
    _deliver: Deliver
    _http: Http
    _clock: Clock
    _limiter: Limiter
    _state: JobState
    _tokens: dict[OAuth2, Token]

    def call(self, job: Job, message: Message, settings: Settings) -> Failure | Wait | None:
        """Returns None if the job was delivered."""
        marker = Marker(self._state, self._clock, job.key, is_enabled=not settings.retry_on_timeout)
        marker.check(message)
        api = ApiClient(
            self._http, self._clock, self._limiter, self._tokens, settings, job.key, marker
        )
        try:
            problem = _outcome_of(self._deliver, job, api, message.id)
        except CallFailed:  # S3 failed while the job's content was being read.
            _clear_marker(marker, api)
            raise
        if problem is None:
            self._limiter.record_success(settings)
        elif isinstance(problem, Wait) or problem.may_be_repeated:
            _clear_marker(marker, api)
        return problem


def _outcome_of(
    deliver: Deliver, job: Job, api: ApiClient, message_id: str
) -> Failure | Wait | None:
    try:
        check_it_ran(deliver(job, api))
    except CallFailed:
        raise
    except Interrupt as interrupt:
        wait = interrupt.wait
        return evolve(wait, had_answers=api.has_answers) if isinstance(wait, OutOfTime) else wait
    except Failure as failure:
        failure.reason = excerpt(failure.reason, api.secrets())
        return failure
    except (Exception, SystemExit) as error:  # An exit would end the rest of the batch.
        trace = masked_lines(without_credentials(traceback.format_exc(), api.secrets()))
        # The job's key is not logged, because it may be a value such as an email address.
        log.error("The job's function raised", extra={"message_id": message_id, "traceback": trace})
        retry = failure_from(error, api.secrets())
        is_a_bug = api.has_own_calls and isinstance(error, _BUGS)
        retry.follows_a_success = api.has_answers or is_a_bug
        return retry
    return None


def _clear_marker(marker: Marker, api: ApiClient) -> None:
    """After a successful write the marker stays, because another try would repeat that write."""
    if not api.has_written:
        marker.clear()
