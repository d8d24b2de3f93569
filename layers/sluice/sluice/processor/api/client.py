"""The client that `deliver` is given. Every request waits for its turn."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from json import dumps
from typing import Any
from urllib.parse import urljoin, urlsplit

from attrs import evolve, frozen

from sluice.jobs.job import MAX_ANSWER_BYTES, MAX_KEPT_BYTES, Body, GiveUp, Response, Retry
from sluice.jobs.outcomes import OutOfTime, Throttled, Wait, excerpt, unanswered, wait_after
from sluice.ports import Clock, SluiceError
from sluice.processor.api import answers, oauth, requests, rules, throttles
from sluice.processor.api.answers import THROTTLED, UNAUTHORIZED, Verdict
from sluice.processor.api.credentials import (
    Fixed,
    OAuth2,
    Token,
    read_url,
    secrets_in,
    secrets_in_expression,
)
from sluice.processor.api.custom import CustomSettings
from sluice.processor.api.exchange import Http, NoAnswer, Request
from sluice.processor.api.requests import READING_METHODS, Prepared
from sluice.processor.at_most_once import Marker
from sluice.processor.limits.limiter import Limiter
from sluice.processor.settings import URL, Settings

# After this many throttles in a row, the job goes back to the queue so that others can pass.
THROTTLES_IN_A_ROW = 2
THROTTLES_IN_A_ROW_AFTER_ANSWERS = 5  # Such a job would have to repeat its earlier requests.


class Interrupt(BaseException):
    """Unwinds `deliver` when its job must wait. An `except Exception` there lets it pass."""

    def __init__(self, wait: Wait) -> None:
        super().__init__(wait.reason)
        self.wait = wait


@frozen
class _Options:
    """How one request is sent and judged."""

    writes: bool
    is_to_the_api: bool = False
    """False for another host and for a token request, to which the settings do not apply."""
    key: str = ""
    accept: Collection[int] = ()
    check_body: bool = False


class ApiClient:
    def __init__(
        self,
        http: Http,
        clock: Clock,
        limiter: Limiter,
        tokens: dict[OAuth2, Token],
        settings: Settings,
        custom: CustomSettings,
        prepared: Prepared,
        marker: Marker,
    ) -> None:
        self._http, self._clock, self._limiter, self._tokens = http, clock, limiter, tokens
        self._settings, self._custom, self._marker = settings, custom, marker
        self._key, self._url, self._cost = prepared.job.key, prepared.url, prepared.cost
        self._items, self._writes = len(prepared.items), 0
        self.has_answers = self.has_written = self.has_own_calls = self._had_written = False
        self.is_in_own_write = False
        """True from `wait_turn` until the next call. Only `deliver` knows that write's outcome."""
        self.answer: tuple[Response, Verdict] | None = None
        """The answer to the job's latest write or, if it has made none, to its latest request."""
        self.to_keep: Response | None = None
        """What `keep_answers` stores. Its status is 0 if `deliver` chose a value of its own."""
        self._has_chosen = False

    @property
    def may_have_written(self) -> bool:
        return self.has_written or self.is_in_own_write

    def request(
        self,
        method: str,
        url: str = "",
        *,
        body: Body | None = None,
        json: Any = None,
        headers: Mapping[str, str] | None = None,
        accept: Collection[int] = (),
        check_body: bool = False,
    ) -> Response:
        if isinstance(body, Iterator) or hasattr(body, "read"):
            raise TypeError("A body may be sent again, so it cannot be a file or a generator.")
        self._begin_call()
        method, url, content_type = method.upper(), self._resolve(url), None
        if json is not None:
            body, content_type = dumps(json).encode(), "application/json"
        if writes := method not in READING_METHODS:
            self._writes += 1
        elif body == b"":
            body = None
        key = self._key + (f"-{self._writes}" if self._writes > 1 else "")
        own = requests.own_headers(method, key, content_type)
        is_ours = urlsplit(url)[:2] == urlsplit(self._url)[:2]
        options = _Options(writes, is_ours, key, accept, check_body)

        def send() -> tuple[Response, Verdict]:
            merged = requests.merged(own, headers or {}, *(self._credentials() if is_ours else ()))
            limit = MAX_KEPT_BYTES if self._settings.keep_answers else MAX_ANSWER_BYTES
            return self._exchange(Request(method, url, merged, body, limit), options)

        settings = self._settings
        response, verdict = send()
        if verdict.counts_as == UNAUTHORIZED and is_ours and isinstance(settings.auth, OAuth2):
            self._tokens.clear()
            try:
                response, verdict = send()
            except Interrupt as interrupt:
                # If a renewal never fits in the invocation, only the 401 can reveal a revoked key.
                if not isinstance(interrupt.wait, OutOfTime):
                    raise
        self._cost = 0.0  # A record's cost is counted with its job's first request.
        if writes or not self._writes:
            self.answer = rules.judged_part(response), verdict
        if verdict.is_success or response.status in accept:
            self.has_answers = True
            self.has_written |= writes
            self.to_keep = self.to_keep if self._has_chosen else response
            return response
        may_repeat = settings.retry_on_timeout or not writes
        raise answers.failure_of(response, verdict, settings, may_repeat=may_repeat)

    def wait_turn(self, *, writes: bool = True) -> None:
        self._begin_call()
        if wait := self._wait_turn(_Options(writes, is_to_the_api=True)):
            raise Interrupt(wait)
        self.has_own_calls, self.is_in_own_write, self._cost = True, writes, 0.0

    def keep(self, answer: Any) -> None:
        if not isinstance(answer, Response):
            if not isinstance(answer, bytes):
                answer = (answer if isinstance(answer, str) else dumps(answer)).encode()
            is_whole = len(answer) <= MAX_KEPT_BYTES
            answer = Response(0, {}, answer, is_whole, MAX_KEPT_BYTES)
        self.to_keep, self._has_chosen = answer, True

    def setting(self, name: str, default: str | None = None) -> str:
        try:
            return self._custom.read(name, default)
        except SluiceError as error:  # `deliver` must not take this for its job's failure.
            raise Interrupt(wait_after(error)) from None

    def throttled(self, cause: str, seconds: float | None) -> Wait:
        """For a throttle that `deliver` has recognised itself. Its latest request had no effect."""
        self.has_written = self._had_written
        return self._record_throttle(THROTTLED, Verdict(THROTTLED, cause, seconds))

    def secrets(self, *, only_certain: bool = False) -> list[str]:
        settings = self._settings
        tokens = [token.text for token in self._tokens.values()]
        signing = [settings.signing_secret.text] if settings.signing_secret else []
        own = secrets_in(settings.url, settings.headers, settings.auth, only_certain=only_certain)
        bodies = " ".join(each.text for each in (settings.body, settings.batch_body) if each)
        return [*own, *secrets_in_expression(bodies), *tokens, *signing, *self._custom.secrets]

    def _begin_call(self) -> None:
        """If `deliver` goes on after a write with its own client, that write has succeeded."""
        self.has_written = self._had_written = self.may_have_written
        self.is_in_own_write = False

    def _wait_turn(self, options: _Options) -> Wait | None:
        cost = self._cost if options.is_to_the_api else 0.0
        try:
            if not (wait := self._limiter.wait_turn(cost)) and options.writes:
                self._marker.set()
        except SluiceError as error:  # `deliver` must not take this for its job's failure.
            return wait_after(error)
        return wait

    def _resolve(self, url: str) -> str:
        try:
            return read_url(urljoin(self._url, url))
        except ValueError:
            raise GiveUp(f"A request needs {URL.allowed}.", code="bad-url") from None

    def _credentials(self) -> list[Mapping[str, str]]:
        auth, fixed = self._settings.auth, dict(self._settings.headers)
        if isinstance(auth, Fixed):
            return [fixed, {"Authorization": auth.authorization}]
        return [fixed, {"Authorization": f"Bearer {self._token(auth)}"}] if auth else [fixed]

    def _token(self, auth: OAuth2) -> str:
        tokens, now = self._tokens, self._clock.time()
        if auth not in tokens or tokens[auth].renew_at <= now:
            tokens.clear()
            response, _ = self._exchange(oauth.token_request(auth), _Options(writes=False))
            tokens[auth] = oauth.read_token(response, now)
        return tokens[auth].text

    def _exchange(self, request: Request, options: _Options) -> tuple[Response, Verdict]:
        """Sends the request again after a throttle, a few times, and then lets other jobs pass."""
        tries = THROTTLES_IN_A_ROW_AFTER_ANSWERS if self.has_answers else THROTTLES_IN_A_ROW
        wait = self._wait_turn(options)
        while not wait:
            response, verdict = self._send(request, options)
            if verdict.counts_as != THROTTLED:
                wait = self._pause_for(verdict.quota_returns_in)
                # A success stands even if the pause is lost, or the call would be made again.
                if verdict.is_success or not wait:
                    return response, verdict
            elif response.status in options.accept and response.status != THROTTLED:
                self._pause_for(verdict.retry_after)
                return response, verdict
            else:
                tries -= 1
                wait = self._after_throttle(response.status, verdict, tries, options)
        raise Interrupt(wait)

    def _after_throttle(
        self, status: int, verdict: Verdict, tries_left: int, options: _Options
    ) -> Wait | None:
        """Returns None once the pause is over and the request may be sent again."""
        throttled = self._record_throttle(status, verdict)
        if not isinstance(throttled, Throttled) or throttled.is_per_job or not tries_left:
            return throttled
        wait = self._wait_turn(options)
        return throttled if isinstance(wait, OutOfTime) else wait

    def _send(self, request: Request, options: _Options) -> tuple[Response, Verdict]:
        settings = self._settings
        if options.is_to_the_api:
            request = requests.signed(request, options.key, settings, self._clock.time())
        sent = _Recorded(request.body)
        try:
            response = self._http.send(evolve(request, body=sent.body), settings.timeout)
        except NoAnswer as error:
            code = "timeout" if error.timed_out else "connection"
            if error.may_have_arrived and options.writes:
                raise unanswered(str(error), code, may_repeat=settings.retry_on_timeout) from None
            raise Retry(str(error), code=code) from None
        now, check_body, start = self._clock.time(), options.check_body, bytes(sent.start)
        judged = rules.judged_part(response)
        if not options.is_to_the_api:
            return response, answers.judge(judged, now, check_body=check_body, sent=start)
        self._limiter.record_answer(response)
        return response, rules.judge(
            judged, now, settings, check_body=check_body, sent=start, items=self._items
        )

    def _record_throttle(self, status: int, verdict: Verdict) -> Wait:
        limiter, settings = self._limiter, self._settings
        try:
            limits, now = limiter.limits, self._clock.time()
            if failure := throttles.as_failure(
                status, verdict, limiter.history, limits, settings.skip_after, now
            ):
                raise failure
            cause = excerpt(verdict.cause, self.secrets())
            return limiter.record_throttle(verdict.retry_after, cause, settings.retry_delay)
        except SluiceError as error:
            return wait_after(error, verdict.retry_after or 0)

    def _pause_for(self, seconds: float | None) -> Wait | None:
        try:
            if seconds:
                self._limiter.pause_for(seconds)
        except SluiceError as error:
            return wait_after(error, seconds or 0)
        return None


class _Recorded:
    """Keeps the start of a body as it is sent, to recognise what the answer only echoes."""

    def __init__(self, body: Body | None) -> None:
        self.start, self.body = bytearray(), body
        if isinstance(body, str):
            self.start += body[:MAX_ANSWER_BYTES].encode(errors="replace")
        elif isinstance(body, bytes | bytearray | memoryview):
            self.start += body[:MAX_ANSWER_BYTES]
        elif body is not None:
            self.body = self._passing(body)

    def _passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if isinstance(chunk, bytes) and len(self.start) < MAX_ANSWER_BYTES:
                self.start += chunk
            yield chunk
