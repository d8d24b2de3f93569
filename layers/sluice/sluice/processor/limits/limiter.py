"""Carries out the decisions of `turns`: it writes the shared limits, and sleeps.

An instance sleeps as long as its turn fits in the invocation. Lambda then fetches no more jobs, so
the backlog stays in the queue without spending its receives.
"""

import secrets
from collections.abc import Callable
from typing import TypeVar

from attrs import evolve

from sluice.jobs.job import Response
from sluice.jobs.outcomes import Throttled, Wait, backoff
from sluice.ports import Clock
from sluice.processor import rejections
from sluice.processor.api import waits
from sluice.processor.limits import allowances, circuit_breaker, concurrency, pause, turns
from sluice.processor.limits.turns import Call, Caller, Limits, NotYet, ThrottledCall, Turn
from sluice.processor.settings import Settings
from sluice.processor.state import History, SharedLimits

TIME_TO_FINISH = 10.0  # The end of an invocation is kept for the work after its last call.
RECHECK_SETTINGS_EVERY = 3.0  # This also checks whether the job's upload has been paused.
RECHECK_LIMITS_EVERY = 20.0
FIRST_POLL, MAX_POLL = 0.05, 1.0
POLL_IN_LINE = 0.25  # A free slot is kept for this instance, and is idle until it asks.
MAX_THROTTLE_DOUBLINGS = 3

R = TypeVar("R")


class Limiter:
    """One for each invocation. A method that returns `Wait` sends the job back to the queue."""

    def __init__(
        self,
        shared: SharedLimits,
        clock: Clock,
        jitter: Callable[[], float],
        settings: Callable[[], Settings | Wait],
        max_concurrency: int,
        deadline: float,
    ) -> None:
        self._shared, self._clock, self._jitter, self._settings = shared, clock, jitter, settings
        self._max_concurrency, self._latest = max_concurrency, deadline - TIME_TO_FINISH
        self._instance = secrets.token_urlsafe(6)
        self._lead = 0.0
        """How far ahead a turn is reserved, to allow for a slow table."""
        self._job, self.history = "", History()
        self.is_probe = False
        self.called_at: float | None = None
        """When the current job's latest call began."""
        self._call: Call | None = None
        """The latest call, until the shared limits have learned from it."""
        self._reports: list[waits.QuotaReport] = []
        self._was_throttled = False

    @property
    def limits(self) -> Limits:
        return self._shared.get()

    def decide(self, decision: Callable[[Limits, float], tuple[Limits, R]]) -> R:
        """Applies a pure function of the limits and the time, and stores the new limits."""
        return self._shared.update(lambda limits: decision(limits, self._clock.time()))

    def change(self, transition: Callable[[Limits, float], Limits]) -> None:
        self.decide(lambda limits, now: (transition(limits, now), None))

    def admit(self, job: str, history: History) -> Wait | None:
        """Lets a job start if the circuit breaker allows it, and its turn comes in time."""
        if isinstance(caller := self._caller(), Wait):
            return caller
        self._job, self.history, self._was_throttled = job, history, False
        has_failed = history.first_failed_at is not None
        answer = self.decide(
            lambda limits, now: turns.admit(limits, caller, job, now, has_failed=has_failed)
        )
        if isinstance(answer, Wait):
            return answer
        self.is_probe = answer.is_probe
        return None

    def wait_turn(self, cost: float = 0.0) -> Wait | None:
        """Sleeps until a call may start."""
        self._finish_call()
        poll, since = FIRST_POLL, self._clock.time()
        while not isinstance(caller := self._caller(), Wait):
            match answer := self._reserve(caller, cost, since):
                case NotYet(until):
                    self._sleep(min(max(until - self._clock.time(), poll), RECHECK_LIMITS_EVERY))
                    is_in_line = self._clock.time() - since >= concurrency.JOINS_LINE_AFTER
                    poll = min(poll * 2, POLL_IN_LINE if is_in_line else MAX_POLL)
                case Turn():
                    if self._sleep_until(answer, caller):
                        self.called_at = self._clock.time()
                        self._call, self._reports = Call(caller, answer, self.called_at), []
                        return None
                    self._give_back(caller, answer)
                case _:
                    return answer
        return caller

    def record_answer(self, response: Response) -> None:
        """Called with every answer from the API, before it is acted on."""
        self._reports = list(waits.quota_reports(response.headers, self._clock.time()))

    def pause_for(self, seconds: float) -> None:
        self.change(lambda old, now: turns.pause_for_quota(old, self._call, now + seconds, now))

    def record_throttle(self, asked: float | None, cause: str, retry_delay: float) -> Throttled:
        """Pauses every job, unless the limit seems to apply to the current job alone."""
        event = ThrottledCall(
            self._call,
            self._job,
            cause,
            asked is not None,
            self._was_throttled,
            self.history.throttles,
        )
        self._was_throttled = True
        if asked is not None:  # The pause alone then decides when calls go on.
            self._reports = []
        self._finish_call(is_throttled=True)

        def throttle(limits: Limits, now: float) -> tuple[Limits, Throttled]:
            doublings = min(limits.pause.throttles, MAX_THROTTLE_DOUBLINGS)
            wait = backoff(retry_delay, doublings, self._jitter()) if asked is None else asked
            return turns.after_throttle(limits, event, wait, now)

        return self.decide(throttle)

    def record_success(self, settings: Settings) -> None:
        made_a_call, at = self.called_at is not None, self.called_at or self._clock.time()
        is_probe, no_rejections = self.is_probe, rejections.after_success(settings)

        def succeeded(limits: Limits) -> Limits:
            breaker = circuit_breaker.after_success(
                limits.breaker, at, made_a_call=made_a_call, is_probe=is_probe
            )
            if not made_a_call:
                return evolve(limits, breaker=breaker)
            return evolve(
                limits,
                breaker=breaker,
                pause=pause.after_success(limits.pause, at),
                rejections=no_rejections,
            )

        self._shared.update_later(succeeded)

    def record_failure(self, decision: Callable[[Limits, float], tuple[Limits, R]]) -> R:
        """The decision also ends the probe, if the job was one."""
        self.is_probe = False
        return self.decide(decision)

    def finish_job(self) -> None:
        """A probe that has shown neither a success nor a failure must not delay the next one."""
        self._finish_call()
        is_probe, self.is_probe, self.called_at = self.is_probe, False, None
        if is_probe:
            self.change(
                lambda old, now: evolve(old, breaker=circuit_breaker.cancel_probe(old.breaker, now))
            )

    def release_slot(self) -> None:
        def release(limits: Limits) -> tuple[Limits, None]:
            slots = concurrency.release(limits.slots, self._instance, self._clock.time())
            return evolve(limits, slots=slots), None

        self._shared.update(release, flush=True)

    def _caller(self) -> Caller | Wait:
        if isinstance(settings := self._settings(), Wait):
            return settings
        return Caller(
            self._instance,
            settings.rate,
            settings.cost_rate,
            settings.burst,
            settings.timeout,
            self._max_concurrency,
            self._lead,
            self._latest,
        )

    def _reserve(self, caller: Caller, cost: float, since: float) -> Turn | NotYet | Wait:
        def reserve(limits: Limits) -> tuple[Limits, Turn | NotYet | Wait]:
            now = self._clock.time()
            return turns.reserve(limits, caller, cost, since, now, is_probe=self.is_probe)

        # Even if this instance must wait, the others need to know what its last answer said.
        return self._shared.update(reserve, flush=True)

    def _give_back(self, caller: Caller, turn: Turn) -> None:
        self.change(lambda limits, now: turns.give_back(limits, caller, turn, now))

    def _finish_call(self, *, is_throttled: bool = False) -> None:
        """What the call has shown is stored with the next write, so it needs none of its own."""
        if not (call := self._call):
            return
        self._call, caller, now = None, call.caller, self._clock.time()
        found = dict(
            allowances.from_reports(
                self._reports, call.turn.totals, caller.rate, caller.cost_rate, now
            )
        )

        def learn(limits: Limits) -> Limits:
            if found and call.began_at >= limits.pause.resumed_at:
                limits = evolve(limits, allowances=allowances.update(limits.allowances, found, now))
            return limits if is_throttled else turns.after_call(limits, call, now)

        self._shared.update_later(learn)

    def _sleep_until(self, turn: Turn, caller: Caller) -> bool:
        """Returns whether the turn can still be used. If not, the caller asks for another."""
        clock = self._clock
        while turn.at - clock.time() > 1.5 * RECHECK_SETTINGS_EVERY:
            self._sleep(RECHECK_SETTINGS_EVERY)
            if self._caller() != caller:  # A setting has changed.
                return False
        if (seconds := turn.at - caller.wakes_early_by - clock.time()) > 0:
            self._sleep(seconds)
            limits = self.limits
            if turns.is_void(limits, turn) or turns.stopped(limits, is_probe=self.is_probe):
                return False
        # A late call would come too close to the next one, so later turns are reserved earlier.
        if (late := clock.time() - turn.at) > caller.tolerance:
            self._lead += late
            return False
        clock.sleep(max(-late, 0))
        return True

    def _sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        self._shared.forget()  # Another instance may have been throttled meanwhile.
